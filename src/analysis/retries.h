/*
 * Tells a thread that keeps asking for a lock, as for the GIL, from one that serves a queue of timers. Both
 * wait on a condition, time out and wait again.
 */
#pragma once

#include "analysis/engine.h"

/* glibc's condition variables alternate between two neighbouring words. */
static inline uint64_t retries_condition_of(const struct sleep_facts *facts)
{
	return facts->address >> 3;
}

/* Whether the sleep's slices are as short as those of a thread that keeps asking for a lock. */
bool retries_has_short_slices(const struct sleep *sleep);

/* Sets `is_retried` for a sleep whose latest slice has just ended, and names the holder if that timed out. */
void retries_judge(struct waits *waits, const struct wait_thread *thread, struct sleep *sleep);

/* Whether `later` shows that the thread only asked again after `earlier` had timed out. */
bool retries_is_retry(const struct waits *waits, const struct sleep *earlier, const struct sleep *later);

/* The thread has timed out and now wakes another. Returns whether that one has handed it a lock. */
bool retries_take_handover(struct waits *waits, struct wait_thread *thread, struct task *woken);

/* Takes a sleep that is over as evidence for or against its condition being a lock. */
void retries_learn(struct wait_thread *thread, const struct sleep *sleep);
