/* The facts of sleeps, and the states of threads that were found asleep. */
#pragma once

#include "perfetto/bundle.h"

/* The facts that have been interned since interning last restarted. A zeroed struct is empty. */
struct sleep_table {
	struct interned_sleep *cache; /* A miss only repeats an entry. */
	uint32_t count;
	uint64_t removals; /* Those of the model's strings when the cache was last emptied. */
	bool names_syscalls;
};

struct sleep_record {
	uint64_t time;
	int32_t tid;
	bool io_wait;
	const struct sleep_facts *facts;
};

/* Returns how much more than an ordinary event the facts can take. */
size_t sleep_facts_size_bound(const struct sleep_facts *facts, const struct string_pool *strings);

/* Adds the record to the bundle, and any new entry of the table to `out`. */
void sleep_write_facts(struct sleep_table *table, const struct string_pool *strings, struct bundle *bundle,
		       const struct packet_stream *out, struct sleep_record record);

/* Says that the task is asleep from `time` on, or with `is_unbroken` that its sleep has lasted until then. */
void sleep_write_state(const struct packet_stream *out, uint64_t time, const struct task *task,
		       bool is_unbroken);

/* Call this when interning restarts. */
void sleep_table_release(struct sleep_table *table);
