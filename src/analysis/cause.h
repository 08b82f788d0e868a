/* The one list of causes. Every nanosecond of a thread gets exactly one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum cause {
	CAUSE_UNKNOWN,
	/* A thread that is on a CPU has one of these, or irq, steal or memory. */
	CAUSE_RUNNING,
	CAUSE_SPIN,
	/* These are the causes of a wait for a CPU. */
	CAUSE_CONTENTION,
	CAUSE_REALTIME,
	CAUSE_THROTTLED,
	CAUSE_IRQ,
	CAUSE_STEAL,
	CAUSE_WAKE_FROM_IDLE,
	/* These are the causes of a sleep. */
	CAUSE_LOCK,
	CAUSE_CONDITION,
	CAUSE_IO,
	CAUSE_PAGE_FAULT,
	CAUSE_SOCKET,
	CAUSE_PIPE,
	CAUSE_CHILD,
	CAUSE_MEMORY,
	CAUSE_TIMER,
	CAUSE_TIMER_LATE,
	CAUSE_STOPPED,
	CAUSE_THREAD,
	CAUSE_INTERRUPT,
	CAUSE_COUNT,
};

/* Returns the name that reports use, in text and in JSON. */
const char *cause_name(enum cause cause);

/* A breakdown has the time of each cause. Of equal causes, the first wins. */
enum cause cause_largest(const uint64_t breakdown[CAUSE_COUNT]);

static inline bool cause_is_wait_for_cpu(enum cause cause)
{
	return cause >= CAUSE_CONTENTION && cause <= CAUSE_WAKE_FROM_IDLE;
}
