/* Messages and progress, all on stderr and all safe for a terminal. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

enum {
	EXIT_USAGE = 2
};

PRINTF_LIKE(1) void ui_say(const char *format, ...);
PRINTF_LIKE(1) void ui_warn(const char *format, ...);
PRINTF_LIKE(1) void ui_error(const char *format, ...);

/* Has errors name a line of a file, until it is called with NULL. */
void ui_set_place(const char *path, unsigned line);

/* These two print an error and return the exit status for it. */
#define ui_usage_error(...) (ui_error(__VA_ARGS__), EXIT_USAGE)

static inline int ui_fail(const struct schedscope_error *err)
{
	ui_error("%s", err->message);
	return EXIT_FAILURE;
}

/* A line that is redrawn in place, on a terminal only. A message replaces it. A zeroed struct has shown
 * nothing yet. */
struct progress {
	uint64_t last_drawn;
};

PRINTF_LIKE(2) void progress_show(struct progress *progress, const char *format, ...);
void progress_clear(struct progress *progress);
