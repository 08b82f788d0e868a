/* A finished thread table, grouped and sorted as the options ask, with the rows that are worth showing. */
#pragma once

#include "analysis/report.h"
#include "analysis/thread_table.h"

struct ranking_rules {
	thread_row_stat *stat;
	thread_row_merge *merge;
	/* A dull row is shown only with --all. `row_count` is that of the row's table. */
	bool (*is_dull)(const void *row, size_t row_count, const void *context);
	const void *context;
};

struct ranking {
	struct thread_table groups;	 /* Is empty when the grouping is by thread. */
	const struct thread_row **shown; /* Groups if there is a grouping, and otherwise threads. */
	size_t shown_count;
	size_t hidden_count;
};

/* Takes a zeroed ranking. It sorts `threads` too. */
void ranking_make(struct ranking *ranking, struct thread_table *threads, const struct report *report,
		  const struct ranking_rules *rules);

void ranking_release(struct ranking *ranking);
