/* The main findings and the most delayed threads of a live capture, with which a recording ends. */
#pragma once

#include "analysis/findings.h"
#include "analysis/waits.h"

enum {
	DELAYS_SHOWN = 3,
	DELAYS_FINDINGS_SHOWN = 2
};

struct delay {
	const struct wait_thread *thread;
	enum cause cause; /* The largest. */
	bool has_culprit; /* Other threads are the cause, and `culprit` is the largest of them. */
	struct culprit_sum culprit;
	uint64_t ns;	       /* The culprit's time if there is one, and otherwise the cause's. */
	uint64_t explained_ns; /* The time of all causes. */
};

/* It must not move once it has begun. */
struct delays {
	struct waits waits;
	struct findings findings;
	struct machine_info machine;
	struct scope scope;
	struct delay items[DELAYS_SHOWN]; /* The result, with the most delayed first. */
	size_t count;
};

/* Makes a zeroed struct an observer of a capture's model, before its first event. */
void delays_begin(struct delays *delays, struct model *model, uint32_t features);

/* Limits the result to some threads. Any thread can still be a culprit. */
void delays_choose(struct delays *delays, bool (*chooses)(const void *context, int32_t tid),
		   const void *context);

/* Counts the waits of 1 ms or more that begin after that time. */
void delays_start(struct delays *delays, uint64_t start);

/* Selects the result, once the capture has stopped. It leaves out the threads of this process. */
void delays_finish(struct delays *delays);

/* Accepts a zeroed struct. */
void delays_release(struct delays *delays);
