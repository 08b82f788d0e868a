/* Bills a thread's time on a CPU, and notes its unbroken runs, of which the unusually long ones are stalls.
 */
#pragma once

#include "analysis/engine.h"

enum {
	LEAST_STALL_BUCKET = 24 /* A run of 8.4 ms or more has this many bits. */
};

/* Takes a running span. */
void runs_take(struct waits *waits, struct wait_thread *thread, const struct state_span *span);

/* Ends the thread's run: it has gone to sleep, or has shown a sign of life. `object` can be NULL. */
void runs_end(struct waits *waits, struct wait_thread *thread, const char *object);

void runs_note_sample(struct waits *waits, struct wait_thread *thread, const struct stack *stack,
		      const struct profile_stack *entry);

/* Takes the beginning or the end of one of the thread's sections. */
void runs_note_section(struct waits *waits, struct wait_thread *thread, enum app_kind kind);

/* Returns whether the thread sleeps in the middle of a turn of libuv's event loop, which is one run. */
bool runs_goes_on_through(const struct wait_thread *thread, const struct state_span *sleep);
