/* The ledger in words. */
#pragma once

#include "base/ledger.h"

/* Prints "Left out: WHAT: N." for each row from LEFT_OUT_OTHER on that is not zero. `print` ends the line. */
void ledger_text_print(const struct ledger *ledger, void (*print)(const char *format, ...));

/* Also prints the rows before that, for a command that has no sentences of its own for them. */
void ledger_text_print_all(const struct ledger *ledger, void (*print)(const char *format, ...));
