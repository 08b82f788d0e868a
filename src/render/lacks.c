#include "render/lacks.h"

const struct lack lacks[] = {
	{ FEATURE_NO_SWITCH_INS, "Warning: ",
	  " was recorded for chosen tasks, so it shows when they left a CPU but not when they got one, and their times are unknown. Record with 'perf sched record', or add -a." },
	{ FEATURE_NO_WAKEUPS, "Warning: ",
	  " has no wakeups, so a wait for a CPU after a sleep counts as part of the sleep, and what ended a "
	  "sleep is unknown. Record sched/sched_waking too." },
	{ FEATURE_LATE_WAKEUPS, "Note: ",
	  " has its wakeups from sched_wakeup, which comes a little after a wakeup begins and does not tell "
	  "who woke the thread; sched/sched_waking does." },
	{ FEATURE_PER_CPU_CLOCK, "Warning: the clock of ",
	  " need not agree between CPUs, so a wait or sleep that begins on one and ends on another can be "
	  "off by their difference. Record with the boot clock (perf's -k boot, trace-cmd's -C boot)." },
	{ FEATURE_UNALIGNED_CLOCK, "Note: ",
	  " does not relate its clock to any other, so its times are not CLOCK_BOOTTIME and it has no "
	  "wall clock." },
	{ 0 },
};
