/* The tracepoints that tell the scheduler's story, with their fields in one shape for every kind of file. */
#pragma once

#include "input/import.h"

enum sched_kind {
	SCHED_KIND_NONE,
	SCHED_KIND_SWITCH,
	SCHED_KIND_WAKING,
	SCHED_KIND_WAKEUP,
	SCHED_KIND_WAKEUP_NEW,
	SCHED_KIND_MIGRATE,
	SCHED_KIND_NEW_TASK,
	SCHED_KIND_RENAME,
	SCHED_KIND_EXEC,
	SCHED_KIND_EXIT,
	SCHED_KIND_FREE,
	SCHED_KIND_BLOCKED_REASON,
	SCHED_KIND_IO_WAIT,
	SCHED_KIND_COUNT
};

enum sched_slot {
	SLOT_PID,
	SLOT_OLD_PID,
	SLOT_PRIO,
	SLOT_OLD_PRIO,
	SLOT_STATE, /* A set of switch_state. */
	SLOT_FROM_CPU,
	SLOT_TO_CPU,
	SLOT_FLAGS, /* Clone flags, a wakeup's success, or whether a sleep was for I/O. */
	SLOT_OOM_SCORE,
	SLOT_NAME, /* This and the next are text. */
	SLOT_OLD_NAME,
	SLOT_COUNT
};

struct sched_layout {
	const char *name;
	const char *fields[SLOT_COUNT]; /* The kernel's names. */
};

extern const struct sched_layout sched_layouts[SCHED_KIND_COUNT];

struct sched_record {
	enum sched_kind kind;
	int32_t current;  /* The thread that it fired in. */
	uint16_t context; /* A set of wake_context. */
	uint16_t present; /* A bit for each slot. */
	int64_t numbers[SLOT_NAME];
	ProtobufCBinaryData name;
	ProtobufCBinaryData old_name;
};

enum sched_kind sched_kind_named(const char *name, size_t size);

/* These are also kept as tracepoints, since the model keeps them only where they stand in for another. */
static inline bool sched_kind_is_tracepoint(enum sched_kind kind)
{
	return kind == SCHED_KIND_NONE || kind == SCHED_KIND_WAKEUP || kind == SCHED_KIND_WAKEUP_NEW ||
	       kind == SCHED_KIND_IO_WAIT;
}

/* Takes what the kernel prints for prev_state, such as "R+" or "D|K". */
uint16_t sched_state_of_letters(const char *letters, size_t size);

/* Takes prev_state from a kernel of unknown version. */
uint16_t sched_state_of_number(uint64_t state);

/* `event` is from import_event(). */
void sched_record_import(struct import *import, const struct sched_record *record, struct event event);
