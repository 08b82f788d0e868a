/* The findings of a live capture, one interval at a time, for `top` and the daemon's metrics. */
#pragma once

#include "analysis/findings.h"
#include "analysis/waits.h"

struct intervals_options {
	enum grouping grouping;
	/* Every span counts. Otherwise only those of 1 ms or more do, and they are sampled under overload. */
	bool is_exact;
	uint64_t shortest_sleep;			   /* As in a struct waits_options. */
	bool (*chooses)(const void *context, int32_t tid); /* As in a struct scope; can be NULL. */
	const void *context;
};

/* It must not move once it has begun. */
struct intervals {
	struct waits waits;
	struct machine_info machine;
	struct scope scope;
};

/* A wait that crosses an edge counts with its part inside. A zeroed struct is empty. It must not move. */
struct interval {
	uint64_t start;
	uint64_t duration;
	struct waits sums; /* Only its options, accounts, budget, losses and own_ledger are set. */
	struct findings findings;
};

/* Makes a zeroed struct an observer of a capture's model, before its first event. */
void intervals_begin(struct intervals *intervals, struct model *model, uint32_t features,
		     struct intervals_options options);

/* Begins the first interval. */
void intervals_start(struct intervals *intervals, uint64_t start);

/*
 * Ends the interval at the watermark `now`, and begins the next. What `out` held is released. A thread that
 * is still asleep has no culprit yet, and has a cause only if the model has the facts of its sleep.
 */
void intervals_take(struct intervals *intervals, uint64_t now, struct interval *out);

/* Changes the grouping of the intervals to come. Until then, only so many threads of a name are told apart.
 */
void intervals_group(struct intervals *intervals, enum grouping grouping);

/* Makes the findings anew, in other groups. */
void interval_regroup(struct interval *interval, enum grouping grouping);

/* These accept a zeroed struct. An interval must be released first. */
void interval_release(struct interval *interval);
void intervals_release(struct intervals *intervals);
