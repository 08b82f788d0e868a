/* The distribution of waits for a CPU. A wait counts, whole, if it ends inside the window. */
#pragma once

#include "analysis/ranking.h"
#include "profile/histogram.h"

enum wait_kind {
	WAIT_AFTER_WAKEUP,
	WAIT_AFTER_PREEMPTION,
	WAIT_ANY,
	WAIT_KIND_COUNT
};

enum latency_stat {
	LATENCY_WAITS,
	LATENCY_TOTAL,
	LATENCY_P50,
	LATENCY_P99,
	LATENCY_P999,
	LATENCY_MAX,
	LATENCY_STAT_COUNT
};

struct latency_row {
	struct thread_row thread;
	struct histogram waits[WAIT_KIND_COUNT]; /* WAIT_ANY is summed at the end. */
	uint64_t long_waits;
	uint64_t worst_start;
	uint64_t worst;
};

enum {
	TIMELINE_SLOTS = 64
};

struct latency_result {
	struct report *report;
	struct thread_table threads;
	struct ranking ranking;
	struct latency_row total; /* Of all the threads. */
	int32_t worst_tid;
	/* Each slot has the longest of the long waits that ended in it. Slots widen as the trace goes on. */
	uint64_t timeline[TIMELINE_SLOTS];
	uint64_t slot_ns;
};

uint64_t latency_of(const struct histogram *waits, enum latency_stat stat);

extern const char *const latency_sort_keys[LATENCY_STAT_COUNT];
extern const struct analysis latency_analysis;
