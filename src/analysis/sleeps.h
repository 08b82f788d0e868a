/* Why threads slept: what ended each long sleep, and the chain of wakers back to whoever was late. */
#pragma once

#include "analysis/stack_log.h"
#include "analysis/thread_table.h"
#include "profile/losses.h"

struct sleeps_options {
	uint64_t shortest; /* Shorter sleeps are not explained. */
	size_t stall_limit;
	bool list_timers; /* Otherwise the sleeps that a timer ended are only counted. */
};

/* Sleeps are of one kind if they share the sleeper's name, the late thread's, the cause and the pattern. */
struct sleep_tally {
	uint64_t count;
	uint64_t ns;
	bool has_finding; /* The result shows one of these sleeps already. */
};

struct kept_span;

struct sleeps {
	struct sleeps_options options;
	struct thread_table threads;
	struct losses losses;
	struct blamer blamer;
	struct stalls stalls;
	struct stack_log stack_log;
	RING(struct kept_span) kept_spans; /* The latest spans of all threads. */
	struct map tallies;
	uint64_t unlisted_timers;
	uint64_t unknown_context; /* Long sleeps whose wakeup does not say if it came from an interrupt. */
};

/* Makes a zeroed struct an observer of the scope's model. */
void sleeps_begin(struct sleeps *sleeps, struct scope *scope, struct sleeps_options options);

/* Gives the stalls their stacks, and sorts them. */
void sleeps_finish(struct sleeps *sleeps);

/* Returns the tally of the stall's kind; NULL when out of memory. */
struct sleep_tally *sleeps_tally(struct sleeps *sleeps, const struct stall *stall);

void sleeps_release(struct sleeps *sleeps);
