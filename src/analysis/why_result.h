/* The result of `report why`: the threads and the waits that it explains. */
#pragma once

#include "analysis/report.h"
#include "analysis/why.h"

enum {
	OCCUPANCY_NAMES = 2
};

/* What occupied the CPU during one wait, in brief. A part that is too small to mention is 0. */
struct occupancy {
	uint64_t handler_ns;
	struct occupancy_name {
		struct comm comm;
		int32_t first_tid;
		uint32_t thread_count;
		bool more_threads; /* There were too many to count. */
		uint64_t ns;
	} names[OCCUPANCY_NAMES];
	size_t name_count;
	uint64_t other_ns;
};

struct why_result {
	struct why why;
	size_t delayed_threads;		 /* The first so many rows had long waits. */
	size_t threads_shown;		 /* The first so many of those are explained. */
	size_t waits_shown;		 /* The first so many stalls are long. */
	struct occupancy *occupancies;	 /* For each of those stalls. */
	const struct stall *with_stacks; /* The first of those stalls that has a stack, or NULL. */
	uint64_t unlisted_waits;	 /* Long waits that are not among the stalls. */
	const struct why_row *sleeper;	 /* The thread with the longest sleep, or NULL if that is short. */
};

extern const struct analysis why_analysis;
