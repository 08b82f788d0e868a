/* Explains sleeps. One is billed only once its stack has come, and once no timeout can carry it on. */
#pragma once

#include "analysis/engine.h"

void sleeps_note_facts(struct waits *waits, struct wait_thread *thread, const struct sleep_facts *facts);
void sleeps_note_stack(struct waits *waits, struct wait_thread *thread, const struct stack *stack,
		       const struct profile_stack *entry);

/* Takes a span in which the thread slept. */
void sleeps_take(struct waits *waits, struct wait_thread *thread, const struct state_span *span);

/* The thread has run until that time. */
void sleeps_note_run(struct waits *waits, struct wait_thread *thread, uint64_t end);

/* Bills the thread's latest sleep, if that is still waiting for more. */
void sleeps_settle(struct waits *waits, struct wait_thread *thread);

/* Explains a sleep that has not ended, with the timeouts before it, and bills nothing. */
void sleeps_explain(struct waits *waits, struct wait_thread *thread, const struct state_span *span,
		    struct explanation *out);

/* Takes a wakeup that the thread has made. `woken` can be NULL. */
void sleeps_note_waking(struct waits *waits, struct wait_thread *thread, struct task *woken);
