/* The causes into which a wait or a sleep is split. */
#pragma once

#include <stdint.h>

enum cause {
	CAUSE_UNKNOWN,
	/* These are the causes of a wait for a CPU. */
	CAUSE_CONTENTION,
	CAUSE_REALTIME,
	CAUSE_THROTTLED,
	CAUSE_IRQ,
	CAUSE_WAKE_FROM_IDLE,
	/* These are the causes of a sleep. */
	CAUSE_LOCK,
	CAUSE_IO,
	CAUSE_TIMER,
	CAUSE_THREAD,
	CAUSE_INTERRUPT,
	CAUSE_COUNT,
};

/* Returns the name that reports use, in text and in JSON. */
const char *cause_name(enum cause cause);

/* A breakdown has the time of each cause. Of equal causes, the first wins. */
enum cause cause_largest(const uint64_t breakdown[CAUSE_COUNT]);
