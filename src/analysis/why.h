/* Why threads waited for a CPU: the longest waits one by one, and each thread's long waits in sum. */
#pragma once

#include "analysis/culprits.h"
#include "analysis/stack_log.h"
#include "analysis/thread_table.h"
#include "profile/losses.h"

struct why_options {
	uint64_t long_wait;	 /* Waits of this length or more are summed. */
	uint64_t shortest_stall; /* Waits of this length or more can be listed. */
	size_t stall_limit;
	/* A live capture bounds its cost: it ignores filters, samples under overload, and forgets threads. */
	bool live;
};

struct why_row {
	struct thread_row thread;
	/* What every long wait touches comes first. */
	uint64_t long_waits;
	uint64_t long_wait_ns;
	uint64_t worst_wait;
	uint64_t unexplained_ns; /* The waiting that a live capture has skipped since its last sample. */
	int32_t cpu;		 /* Where the long waits were, or -1 if on several CPUs. */
	uint16_t last_cpu;	 /* Where the thread last ran. */
	bool is_estimate;	 /* The breakdown and the culprits come from samples. */

	struct wait_path path;
	uint64_t worst_sleep; /* The longest sleep that another thread ended. */
	uint64_t breakdown[CAUSE_COUNT];
	struct culprits culprits;
	struct activity_sums activities;
	uint32_t worst_wait_khz;

	/* For idle_ns of the long waits, a CPU outside the thread's affinity was idle. */
	uint32_t affinity;
	uint16_t idle_cpu;
	bool several_idle_cpus;
	uint64_t idle_ns;
};

enum {
	WHY_EXITED_KEPT = 8
};

struct why {
	struct why_options options;
	struct thread_table threads;
	struct losses losses;
	struct blamer blamer;
	struct stalls stalls;
	struct stack_log stack_log;

	/* Only a live capture uses these. */
	uint64_t spent_until; /* The work so far has used up the budget until this time. */
	struct why_row *most_delayed_exited[WHY_EXITED_KEPT];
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
