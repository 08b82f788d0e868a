#include "base/ledger.h"

#include <string.h>

#include "base/json.h"
#include "base/text.h"
#include "base/units.h"

static const struct {
	const char *key;
	const char *text;
} rows[LEFT_OUT_COUNT] = {
#define LEFT_OUT(name, key, what) { key, what },
#include "base/ledger_rows.inc"
#undef LEFT_OUT
};

void ledger_merge(struct ledger *ledger, const struct ledger *more)
{
	for (enum left_out row = 0; row < LEFT_OUT_COUNT; row++)
		ledger_add(ledger, row, ledger_get(more, row));
}

bool ledger_take_news(const struct ledger *ledger, enum left_out end, struct ledger *seen,
		      struct ledger *news)
{
	bool has_any = false;

	*news = (struct ledger){ 0 };
	for (enum left_out row = 0; row < end; row++) {
		ledger_add(news, row, ledger_get(ledger, row) - ledger_get(seen, row));
		has_any |= ledger_get(news, row) > 0;
	}
	ledger_merge(seen, news);
	return has_any;
}

static void add_count(struct ledger_summary *summary, uint64_t count, const char *noun)
{
	if (count)
		text_append(summary->text, sizeof(summary->text), "%s%s %s", *summary->text ? ", " : "",
			    units_count(count).text, noun);
}

struct ledger_summary ledger_summarize(const struct ledger *ledger, uint64_t lost_switches)
{
	struct ledger_summary out = { "" };
	bool has_more = false;

	add_count(&out, ledger_get(ledger, LEFT_OUT_EVENTS) + ledger_get(ledger, LEFT_OUT_TRACEPOINTS),
		  "events");
	if (lost_switches)
		text_append(out.text, sizeof(out.text), " (%s switches)", units_count(lost_switches).text);
	add_count(&out, ledger_get(ledger, LEFT_OUT_STACKS), "stacks");
	add_count(&out, ledger_get(ledger, LEFT_OUT_APP_EVENTS), "events of programs");
	/* Not timing softirqs is a choice, by which no event is lost. */
	for (enum left_out row = LEFT_OUT_OTHER; row < LEFT_OUT_COUNT; row++)
		has_more |= ledger_get(ledger, row) > 0 && row != LEFT_OUT_SOFTIRQS;
	if (has_more)
		text_append(out.text, sizeof(out.text), "%s",
			    *out.text ? " and what follows" : "what follows");
	return *out.text ? out : (struct ledger_summary){ "none" };
}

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
