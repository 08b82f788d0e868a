#include "render/ledger_text.h"

#include <stdio.h>

#include "base/units.h"

struct ledger_line ledger_text_line(const struct ledger *ledger, enum left_out row)
{
	struct ledger_line line;

	snprintf(line.text, sizeof(line.text), "Left out: %s: %s.", left_out_text(row),
		 units_count(ledger_get(ledger, row)).text);
	return line;
}

void ledger_text_print(const struct ledger *ledger, void (*print)(const char *format, ...))
{
	for (enum left_out row = LEFT_OUT_OTHER; row < LEFT_OUT_COUNT; row++)
		if (ledger_get(ledger, row))
			print("%s", ledger_text_line(ledger, row).text);
}
