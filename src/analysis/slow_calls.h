/* Sets the slowest 1% of the calls of a section beside the median one, cause by cause. */
#pragma once

#include "analysis/usual_stack.h"

enum {
	CALL_WAITS = 8,
	WORST_CALLS = 3
};

/* The account of one call. Time that no cause covers is unknown. */
struct call_account {
	uint64_t start;
	uint64_t ns;
	uint64_t breakdown[CAUSE_COUNT];
	struct map_sum waits[CALL_WAITS]; /* These are its first accounts, with their time. */
	uint64_t run_counted;		  /* Its time on a CPU has been added up to here. */
	struct identity who;
	struct map samples; /* From a stack on CPU to how often it was sampled. */
	/* Only the worst calls keep these. They have the section's name, its arguments and its result. */
	struct app_event *begin;
	struct app_event *end;
};

/* It stands for several calls, and has their means. */
struct call_sample {
	uint64_t count;
	uint64_t ns;
	uint64_t breakdown[CAUSE_COUNT];
};

/* A zeroed struct is empty. */
struct slow_calls {
	struct map open;    /* By thread. */
	struct map parked;  /* By their start: calls that left their thread, and may go on. */
	struct map buckets; /* By the histogram's bucket of their duration. */
	bool has_forgotten; /* Some parked calls have been dropped. */

	/* The rest is the result. It has only the calls that were seen whole. */
	uint64_t count;
	struct call_account worst[WORST_CALLS];
	struct call_sample slowest;
	struct call_sample median;
	enum cause cause; /* The slowest calls lost most to this. */
	uint32_t account; /* Most of that was this wait; 0 if none was. */
};

struct waits;
struct wait_thread;

/* These two take the outermost of a thread's sections that were asked for. */
void slow_calls_begin(struct waits *waits, struct wait_thread *thread, const struct app_event *app);
void slow_calls_end(struct waits *waits, struct wait_thread *thread, const struct app_event *app);

void slow_calls_note_run(struct waits *waits, const struct wait_thread *thread, uint64_t from, uint64_t to);
void slow_calls_note_wait(struct waits *waits, const struct wait_thread *thread, uint32_t account,
			  uint64_t ns);

void slow_calls_note_sample(struct waits *waits, const struct wait_thread *thread,
			    const struct profile_stack *stack);

void slow_calls_finish(struct slow_calls *calls, struct accounts *accounts);
void slow_calls_release(struct slow_calls *calls);
