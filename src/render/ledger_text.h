/* The ledger in words. */
#pragma once

#include "base/ledger.h"

struct ledger_line {
	char text[512];
};

/* Returns "Left out: WHAT: N." */
struct ledger_line ledger_text_line(const struct ledger *ledger, enum left_out row);

/*
 * Prints that for each row from LEFT_OUT_OTHER on that is not zero. The rows before it are losses, for which
 * commands have sentences of their own. `print` ends the line.
 */
void ledger_text_print(const struct ledger *ledger, void (*print)(const char *format, ...));
