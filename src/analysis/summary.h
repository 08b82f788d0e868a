/* Time in each state, for threads and for CPUs. Spans are clipped to the window. */
#pragma once

#include "analysis/losses.h"
#include "analysis/thread_table.h"

enum summary_figure {
	SUMMARY_RUNNING,
	SUMMARY_RUNNABLE,
	SUMMARY_SLEEPING,
	SUMMARY_BLOCKED,
	SUMMARY_UNKNOWN,
	SUMMARY_EARLY_WAKEUP, /* The part of runnable that Perfetto shows as asleep. */
	SUMMARY_WAKEUPS,
	SUMMARY_PREEMPTIONS,
	SUMMARY_MAX_LATENCY,
	SUMMARY_FIGURE_COUNT,
};

struct summary_record {
	struct thread_row row;
	uint64_t stats[SUMMARY_FIGURE_COUNT];
	bool woken_early;
};

struct cpu_use {
	uint64_t ns[TASK_KIND_COUNT]; /* By the kind of task that held it. */
	uint64_t switches;
	bool seen;
};

struct summary {
	struct thread_table threads;
	struct losses losses;
	struct cpu_use cpus[TRACE_MAX_CPUS];
};

/* Makes a zeroed summary an observer of the scope's model. */
void summary_begin(struct summary *summary, struct scope *scope);

/* For roster_group() and roster_sort(). */
bool summary_merge(void *sum, const void *part);
uint64_t summary_figure(const void *record, size_t figure);
