/* The distribution of waits for a CPU. A wait counts, whole, if it ends inside the window. */
#pragma once

#include "analysis/losses.h"
#include "analysis/thread_table.h"
#include "profile/histogram.h"

enum wait_kind {
	WAIT_AFTER_WAKEUP,
	WAIT_AFTER_PREEMPTION,
	WAIT_ANY,
	WAIT_KIND_COUNT
};

enum latency_figure {
	LATENCY_WAITS,
	LATENCY_TOTAL,
	LATENCY_P50,
	LATENCY_P99,
	LATENCY_P999,
	LATENCY_MAX,
	LATENCY_FIGURE_COUNT
};

struct latency_record {
	struct thread_row row;
	struct histogram waits[WAIT_KIND_COUNT]; /* WAIT_ANY is filled in by latency_finish(). */
	uint64_t long_waits;
	uint64_t worst_start;
	uint64_t worst;
};

enum {
	TIMELINE_SLOTS = 64
};

struct latency {
	struct thread_table threads;
	struct losses losses;
	uint64_t long_wait;
	/* The longest wait of any chosen thread that ended in each slot. Slots widen as the trace goes on. */
	uint64_t timeline[TIMELINE_SLOTS];
	uint64_t slot_ns;
};

/* Makes a zeroed struct an observer of the scope's model. */
void latency_begin(struct latency *latency, struct scope *scope, uint64_t long_wait);
void latency_finish(struct latency *latency);

uint64_t latency_of(const struct histogram *waits, enum latency_figure figure);

/* For roster_group() and roster_sort(). */
bool latency_merge(void *sum, const void *part);
uint64_t latency_figure(const void *record, size_t figure);
