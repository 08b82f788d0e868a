/* Counts what every cap, threshold and failure has left out. docs/limits.md lists the rows. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct json;

enum left_out {
#define LEFT_OUT(name, key, what) LEFT_OUT_##name,
#include "base/ledger_rows.inc"
#undef LEFT_OUT
	LEFT_OUT_COUNT,
	LEFT_OUT_FIRST_OF_WINDOW = LEFT_OUT_SHORT_SNAPSHOTS
};

/* A zeroed struct is empty. Any thread may add to it and read it. */
struct ledger {
	_Atomic uint64_t counts[LEFT_OUT_COUNT];
};

/* Accepts a NULL ledger. */
static inline void ledger_add(struct ledger *ledger, enum left_out row, uint64_t count)
{
	if (ledger && count)
		atomic_fetch_add_explicit(&ledger->counts[row], count, memory_order_relaxed);
}

static inline uint64_t ledger_get(const struct ledger *ledger, enum left_out row)
{
	return atomic_load_explicit(&ledger->counts[row], memory_order_relaxed);
}

/* Adds every row of `more`. Accepts a NULL ledger. */
void ledger_merge(struct ledger *ledger, const struct ledger *more);

/* Sets `news` to what the rows before `end` have gained over `seen`, and updates that. False if nothing. */
bool ledger_take_news(const struct ledger *ledger, enum left_out end, struct ledger *seen,
		      struct ledger *news);

struct ledger_summary {
	char text[160];
};

/* For a closing line: "none", or "12 events, 3 stacks and what follows". */
struct ledger_summary ledger_summarize(const struct ledger *ledger, uint64_t lost_switches);

/* The row's name in traces, JSON and metrics. It never changes. */
const char *left_out_key(enum left_out row);

/* Says in words what the row counts, and why that was left out. */
const char *left_out_text(enum left_out row);

/* Returns LEFT_OUT_OTHER for a key that only a later version knows. */
enum left_out left_out_find(const void *key, size_t size);

/* Adds the member "left_out": an object with the count of each row that is not zero. */
void ledger_write_json(const struct ledger *ledger, struct json *json);
