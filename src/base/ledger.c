#include "base/ledger.h"

#include <string.h>

#include "base/json.h"

static const struct {
	const char *key;
	const char *text;
} rows[LEFT_OUT_COUNT] = {
#define LEFT_OUT(name, key, what) { key, what },
#include "base/ledger_rows.inc"
#undef LEFT_OUT
};

const char *left_out_key(enum left_out row)
{
	return rows[row].key;
}

const char *left_out_text(enum left_out row)
{
	return rows[row].text;
}

enum left_out left_out_find(const void *key, size_t size)
{
	for (enum left_out row = 0; row < LEFT_OUT_COUNT; row++)
		if (strlen(rows[row].key) == size && memcmp(rows[row].key, key, size) == 0)
			return row;
	return LEFT_OUT_OTHER;
}

void ledger_write_json(const struct ledger *ledger, struct json *json)
{
	json_begin_object(json, "left_out");
	for (enum left_out row = 0; row < LEFT_OUT_COUNT; row++)
		if (ledger_get(ledger, row))
			json_uint(json, rows[row].key, ledger_get(ledger, row));
	json_end_object(json);
}
