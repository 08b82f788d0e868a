/* Why threads waited for a CPU: the longest waits one by one, and each thread's long waits in sum. */
#pragma once

#include "analysis/culprits.h"
#include "analysis/stack_log.h"
#include "analysis/thread_table.h"
#include "profile/losses.h"

struct why_options {
	uint64_t long_wait;	 /* Waits from this length on are summed. */
	uint64_t shortest_stall; /* And from this one on, listed. */
	size_t stall_limit;
	bool live; /* Keep cost and memory bounded: take every thread, sample under overload, and forget
		      threads. */
};

struct why_row {
	struct thread_row thread;
	/* What every long wait touches comes first. */
	uint64_t long_waits;
	uint64_t long_wait_ns;
	uint64_t worst_wait;
	uint64_t unexplained_ns; /* Of the long waits that a live capture has passed over since its last
				    sample. */
	int32_t cpu;		 /* Of all the long waits, or -1 if they were on several. */
	uint16_t last_cpu;
	bool is_estimate; /* The breakdown and the culprits come from samples. */

	struct wait_path path;
	uint64_t worst_sleep; /* That another thread ended. */
	uint64_t breakdown[CAUSE_COUNT];
	struct culprits culprits;
	struct activity_sums activities;
	uint32_t worst_wait_khz;
	uint32_t affinity;
	uint16_t idle_cpu; /* Outside the affinity, and idle for idle_ns of them; the others count too. */
	bool several_idle_cpus;
	uint64_t idle_ns;
};

enum {
	WHY_DEPARTED_KEPT = 8
};

struct why {
	struct why_options options;
	struct thread_table threads;
	struct losses losses;
	struct blamer blamer;
	struct stalls stalls;
	struct stack_log stack_log;
	uint64_t spent_until; /* When live, the time at which the work so far will have been earned. */
	struct why_row *departed[WHY_DEPARTED_KEPT]; /* When live, the most delayed of those that ended. */
};

static inline const struct why_row *why_row_at(const struct why *why, size_t position)
{
	return (const struct why_row *)why->threads.rows[position];
}

/* Makes a zeroed struct an observer of the scope's model. */
void why_begin(struct why *why, struct scope *scope, struct why_options options);

/* Sorts the stalls, the threads by their long waits, and each thread's culprits and activities. */
void why_finish(struct why *why);

void why_release(struct why *why);
