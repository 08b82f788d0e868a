/* The time that threads and CPUs spent in each state. Spans are clipped to the window. */
#pragma once

#include "analysis/ranking.h"

enum summary_stat {
	SUMMARY_RUNNING,
	SUMMARY_RUNNABLE,
	SUMMARY_SLEEPING,
	SUMMARY_BLOCKED,
	SUMMARY_UNKNOWN,
	SUMMARY_EARLY_WAKEUP, /* The part of runnable that Perfetto shows as asleep. */
	SUMMARY_WAKEUPS,
	SUMMARY_PREEMPTIONS,
	SUMMARY_MAX_LATENCY,
	SUMMARY_STAT_COUNT,
};

struct summary_row {
	struct thread_row thread;
	uint64_t stats[SUMMARY_STAT_COUNT];
	bool woken_early; /* The wakeup for the open span came before the thread had left its CPU. */
};

struct cpu_use {
	uint64_t ns[TASK_KIND_COUNT]; /* By the kind of task that ran. */
	uint64_t switches;
	bool seen;
};

static inline uint64_t cpu_use_busy_ns(const struct cpu_use *cpu)
{
	return cpu->ns[TASK_THREAD] + cpu->ns[TASK_FILTERED];
}

struct summary_result {
	struct report *report;
	struct thread_table threads;
	struct ranking ranking;
	struct cpu_use cpus[TRACE_MAX_CPUS];
	struct cpu_use all_cpus;
	uint32_t cpu_count; /* Of those that were seen. */
	bool shows_each_cpu;
};

/* A stat that cannot be sorted by has NULL. */
extern const char *const summary_sort_keys[SUMMARY_STAT_COUNT];

extern const struct analysis summary_analysis;
