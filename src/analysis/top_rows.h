/* The rows of `schedscope top`: an interval's findings, summed for each thread, process or cgroup. */
#pragma once

#include "analysis/intervals.h"

enum top_sort {
	TOP_DELAYED,
	TOP_WORST,
	TOP_RUNNING,
	TOP_NAME,
	TOP_SORT_COUNT
};

extern const char *const top_sort_keys[TOP_SORT_COUNT + 1];

struct top_row {
	const struct thread_kind *group;
	uint64_t id; /* It is the same in every interval. */
	const char *name;
	uint64_t stats[TOP_NAME];
	const struct finding *first; /* The main one that is not idle; can be NULL. */
};

/* It refers to an interval. A zeroed struct is empty. */
struct top_rows {
	struct top_row **items;
	size_t count;
	size_t delayed_count; /* How many have a finding. */
	uint64_t delays[CAUSE_COUNT];
	struct map by_group;
};

/* Releases what `rows` held. There is a row for all that ran or have a finding. */
void top_rows_make(struct top_rows *rows, struct interval *interval, enum top_sort sort);

void top_rows_release(struct top_rows *rows);
