#include "analysis/cause.h"

const char *cause_name(enum cause cause)
{
	static const char *const names[CAUSE_COUNT] = {
		[CAUSE_UNKNOWN] = "unknown",
		[CAUSE_RUNNING] = "running",
		[CAUSE_SPIN] = "spin",
		[CAUSE_CONTENTION] = "contention",
		[CAUSE_REALTIME] = "realtime",
		[CAUSE_THROTTLED] = "throttled",
		[CAUSE_IRQ] = "irq",
		[CAUSE_STEAL] = "steal",
		[CAUSE_WAKE_FROM_IDLE] = "wake-from-idle",
		[CAUSE_LOCK] = "lock",
		[CAUSE_CONDITION] = "condition",
		[CAUSE_IO] = "io",
		[CAUSE_PAGE_FAULT] = "page-fault",
		[CAUSE_SOCKET] = "socket",
		[CAUSE_PIPE] = "pipe",
		[CAUSE_CHILD] = "child",
		[CAUSE_MEMORY] = "memory",
		[CAUSE_TIMER] = "timer",
		[CAUSE_TIMER_LATE] = "timer-late",
		[CAUSE_STOPPED] = "stopped",
		[CAUSE_THREAD] = "thread",
		[CAUSE_INTERRUPT] = "interrupt",
	};

	return names[cause];
}

enum cause cause_largest(const uint64_t breakdown[CAUSE_COUNT])
{
	enum cause largest = CAUSE_UNKNOWN;

	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		if (breakdown[cause] > breakdown[largest])
			largest = cause;
	return largest;
}
