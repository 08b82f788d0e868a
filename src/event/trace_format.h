/* Constants of the trace format that writing and reading share. See docs/trace-format.md. */
#pragma once

#include <stdint.h>

#include "base/machine.h"
#include "perfetto.fields.h"

enum {
	TRACE_FORMAT_VERSION = 2,
	TRACE_MAX_CPUS = 1024, /* Perfetto refuses a trace with a higher CPU number. */
	CLOCK_ID_REALTIME = 1,
	CLOCK_ID_MONOTONIC = 3,
	CLOCK_ID_MONOTONIC_RAW = 5,
	CLOCK_ID_BOOTTIME = 6,
	SEQUENCE_STATE_CLEARED = 1,
	IID_IO_SCHEDULE = 1,
	IID_FIRST_SLEEP = 1 << 29,
	IID_FIRST_BLOCKED_FUNCTION = 1 << 30,
	STATS_PHASE_START = 1,
	STATS_PHASE_END = 2,
	APP_KIND_BITS = 4, /* TracePacket.app has this many bits for the kind, below the tid. */
};

enum track_event_type {
	TRACK_EVENT_BEGIN = 1,
	TRACK_EVENT_END,
	TRACK_EVENT_INSTANT,
	TRACK_EVENT_COUNTER
};

/* The states of Perfetto's TaskState that we write. */
enum perfetto_task_state {
	TASK_STATE_SLEEPING = 4,
	TASK_STATE_BLOCKED,
	TASK_STATE_STOPPED
};

/* What a trace records, so that a report can tell "did not happen" from "not recorded". */
enum trace_feature {
	FEATURE_THROTTLING = 1,
	FEATURE_MIGRATIONS = 2,
	FEATURE_IO_WAIT = 4,
	FEATURE_LOCKS = 8,
	FEATURE_INTERRUPTS = 16,
	FEATURE_FLOWS = 32,
	FEATURE_OTHERS_HIDDEN = 64,
	FEATURE_CPU_STACKS = 128,    /* The next two bits stand for the other kinds of stack. */
	FEATURE_NO_SCHEDULER = 1024, /* A program's own logger wrote the trace. */
	FEATURE_HANDLER_TIME = 2048, /* Bursts of interrupts say how long they paused. */
	FEATURE_SLEEP_FACTS = 4096,  /* Long sleeps have facts, and threads have states from the start. */
	/* What another collector's trace lacks. An export passes these on. */
	FEATURE_NO_WAKEUPS = 1 << 24,
	FEATURE_LATE_WAKEUPS = 1 << 25, /* Wakeups come from sched_wakeup, which does not name the waker. */
	FEATURE_UNCOUNTED_LOSS = 1 << 26,
	FEATURE_UNALIGNED_CLOCK = 1 << 27, /* Times are not CLOCK_BOOTTIME. */
	FEATURE_PER_CPU_CLOCK = 1 << 28,
	FEATURE_OTHER_CLOCK = 1 << 29,	 /* Times are not CLOCK_BOOTTIME, but the wall clock is known. */
	FEATURE_NO_SWITCH_INS = 1 << 30, /* Only switches away from chosen tasks are recorded. */
};

#define FEATURE_STACKS(kind) ((uint32_t)FEATURE_CPU_STACKS << (kind))
#define FEATURE_ANY_LACK (127U * FEATURE_NO_WAKEUPS)
#define FEATURE_ANY_STACKS (7U * FEATURE_CPU_STACKS)

/* Added to the id of a machine's first sequence. */
#define SEQUENCE_OF_STACKS(kind) (1000U * ((kind) + 1))
#define KERNEL_MAPPING "kernel"

/* The generic ftrace event that ends a trace. */
#define GENERIC_END "schedscope_end"
/* The field that marks a tracepoint as cut. */
#define GENERIC_TRUNCATED "schedscope_truncated"
