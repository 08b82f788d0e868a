/* The daemon's parts print through these functions, since only the CLI may print. */
#pragma once

#include "base/ledger.h"
#include "base/macros.h"

struct log {
	PRINTF_LIKE(1) void (*say)(const char *format, ...);
	PRINTF_LIKE(1) void (*warn)(const char *format, ...);
	void (*say_left_out)(const struct ledger *ledger);
};
