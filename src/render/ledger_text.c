#include "render/ledger_text.h"

#include "base/units.h"

static void print_from(enum left_out row, const struct ledger *ledger, void (*print)(const char *format, ...))
{
	for (; row < LEFT_OUT_COUNT; row++)
		if (ledger_get(ledger, row))
			print("Left out: %s: %s.", left_out_text(row),
			      units_count(ledger_get(ledger, row)).text);
}

void ledger_text_print(const struct ledger *ledger, void (*print)(const char *format, ...))
{
	print_from(LEFT_OUT_OTHER, ledger, print);
}

void ledger_text_print_all(const struct ledger *ledger, void (*print)(const char *format, ...))
{
	print_from(0, ledger, print);
}
