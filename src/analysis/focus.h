/* What `open` shows first: the wait at a moment, or else the worst finding, with its threads and CPUs. */
#pragma once

#include "analysis/why_result.h"
#include "analysis/worst_timelines.h"

enum {
	FOCUS_OCCUPANTS = 2,
	FOCUS_THREADS = TIMELINE_THREADS + FOCUS_OCCUPANTS
};

/* A later one takes the place of an earlier one. */
enum focus_subject {
	FOCUS_NOTHING,
	FOCUS_SPAN, /* A sleep or a slice. */
	FOCUS_CPU_WAIT,
	FOCUS_SECTION,
	FOCUS_FINDING
};

struct focus {
	struct why_result why;
	struct worst_timelines worst;
	const struct report *report;
	struct window drawn; /* From the first to the last switch or event of a program. */

	enum focus_subject subject;
	bool is_exact; /* It is of a thread that was asked for, and it begins at the moment. */
	struct window time;
	struct identity who;
	const struct finding *finding;

	struct window view; /* It is empty if there is nothing to zoom to. */
	int32_t tids[FOCUS_THREADS];
	size_t tid_count;
	uint16_t cpus[TIMELINE_CPUS];
	size_t cpu_count;
};

extern const struct analysis focus_analysis;
