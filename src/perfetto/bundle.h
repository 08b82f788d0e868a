/* One CPU's events in the current chunk: switches and wakeups as compact columns, the rest in full. */
#pragma once

#include <endian.h>

#include "base/macros.h"
#include "perfetto/packets.h"

struct column {
	uint8_t *bytes;
	size_t size;
	size_t capacity;
};

enum bundle_column {
	COLUMN_SWITCH_TIME,
	COLUMN_WAKING_TIME, /* These two are noise to the compressor. */
	COLUMN_SWITCH_STATE,
	COLUMN_SWITCH_TID,
	COLUMN_SWITCH_PRIO,
	COLUMN_SWITCH_COMM,
	COLUMN_SWITCH_LOCK,
	COLUMN_WAKING_TID,
	COLUMN_WAKING_CPU,
	COLUMN_WAKING_PRIO,
	COLUMN_WAKING_COMM,
	COLUMN_WAKING_CONTEXT,
	COLUMN_COUNT,
};

/* All that adding a row changes. A loop is quicker with a copy of it, which no stored byte can alias. */
struct rows {
	uint32_t room;
	uint64_t last_switch;
	uint64_t last_waking;
	uint8_t *next[COLUMN_COUNT]; /* Where each column's next value goes in the stage. */
};

/* A zeroed struct is an empty bundle. */
struct bundle {
	uint32_t id; /* Never 0 and never repeated, so tasks can remember their place in `comms`. */
	struct rows rows;
	struct comm *comms;
	size_t comm_count;
	size_t comm_capacity;
	/*
	 * The latest rows. On a large machine a dozen columns for each CPU are more pages than the processor
	 * keeps at hand, so rows are written close together and then moved.
	 */
	uint8_t *stage;
	size_t stage_capacity;
	uint32_t stage_rows;
	bool lost_events;
	bool out_of_memory;
	struct column columns[COLUMN_COUNT];
	uint32_t comm_by_hash[256]; /* A cache: a miss only repeats a name. */
	struct schedscope_stream *full_events;
};

/* An open FtraceEvent and its payload. */
struct full_event {
	struct schedscope_message bundle;
	struct schedscope_message envelope;
	struct schedscope_message payload;
};

/* Sets the room for rows. False when out of memory. */
bool bundle_make_room(struct bundle *bundle, uint32_t rows);

/* Returns the most bytes that bundle_flush() can write, even once the rows of room are used. */
size_t bundle_size_bound(const struct bundle *bundle);

/* What the writer keeps in a task's name_cache. */
struct interned_name {
	uint32_t bundle;    /* The id of the bundle that `index` holds for. */
	uint32_t index;	    /* The name's place in that bundle's table. */
	uint32_t tid_bytes; /* The tid as a varint. */
	uint32_t tid_size;
};

static ALWAYS_INLINE struct interned_name interned_name_of(const struct task *task)
{
	struct interned_name name;

	_Static_assert(sizeof(name) == sizeof(task->name_cache), "the name should fill the cache");
	memcpy(&name, task->name_cache, sizeof(name));
	return name;
}

struct interned_name bundle_intern(struct bundle *bundle, int32_t tid, const struct comm *comm);

static inline void bundle_intern_task(struct bundle *bundle, struct task *task)
{
	struct interned_name name = bundle_intern(bundle, task->tid, &task->comm);

	memcpy(task->name_cache, &name, sizeof(name));
}

static ALWAYS_INLINE void rows_put(struct rows *rows, enum bundle_column column, uint64_t value)
{
	uint8_t *next = rows->next[column];

	if (UNLIKELY(value >= 0x80)) {
		rows->next[column] = schedscope_varint_encode(next, value);
	} else {
		rows->next[column] = next + 1;
		*next = (uint8_t)value;
	}
}

/* Steps in time take one to three bytes at random, which would be a hard branch to predict. */
static ALWAYS_INLINE void rows_put_step(struct rows *rows, enum bundle_column column, uint64_t step)
{
	uint8_t *next = rows->next[column];

	if (UNLIKELY(step >= 1U << 21)) {
		rows->next[column] = schedscope_varint_encode(next, step);
		return;
	}

	uint32_t value = (uint32_t)step, second = value >= 1U << 7, third = value >= 1U << 14;
	uint32_t bytes =
		htole32(value + (value & ~0x7fU) + 2 * (value & ~0x3fffU) + (second << 7) + (third << 15));

	rows->next[column] = next + 1 + second + third;
	memcpy(next, &bytes, sizeof(bytes));
}

static ALWAYS_INLINE void rows_put_task(struct rows *rows, enum bundle_column tid, enum bundle_column comm,
					struct interned_name name)
{
	uint8_t *next = rows->next[tid];

	rows->next[tid] = next + name.tid_size;
	memcpy(next, &name.tid_bytes, sizeof(name.tid_bytes));
	rows_put(rows, comm, name.index);
}

/* Each of these two needs a row of room, and the task interned. */
static ALWAYS_INLINE void rows_add_switch(struct rows *rows, uint64_t time, const struct event *event,
					  struct interned_name next)
{
	uint64_t step = time - rows->last_switch;

	rows->room--;
	rows->last_switch = time;
	rows_put_step(rows, COLUMN_SWITCH_TIME, step);
	rows_put(rows, COLUMN_SWITCH_STATE, event->sw.prev_state);
	rows_put(rows, COLUMN_SWITCH_PRIO, (uint64_t)event->sw.prio);
	rows_put(rows, COLUMN_SWITCH_LOCK, event->sw.lock);
	rows_put_task(rows, COLUMN_SWITCH_TID, COLUMN_SWITCH_COMM, next);
}

static ALWAYS_INLINE void rows_add_waking(struct rows *rows, uint64_t time, const struct event *event,
					  struct interned_name task)
{
	uint64_t step = time - rows->last_waking;

	rows->room--;
	rows->last_waking = time;
	rows_put_step(rows, COLUMN_WAKING_TIME, step);
	rows_put(rows, COLUMN_WAKING_CPU, event->waking.target_cpu);
	rows_put(rows, COLUMN_WAKING_PRIO, (uint64_t)event->waking.prio);
	rows_put(rows, COLUMN_WAKING_CONTEXT, event->waking.context);
	rows_put_task(rows, COLUMN_WAKING_TID, COLUMN_WAKING_COMM, task);
}

/* Returns the payload, which is `field` of the event, or NULL when out of memory. */
struct schedscope_message *bundle_begin_event(struct bundle *bundle, struct full_event *event, uint64_t time,
					      int32_t current_tid, uint32_t field);
void bundle_end_event(struct full_event *event);

/* Writes the bundle's packet and empties it. */
void bundle_flush(struct bundle *bundle, uint32_t cpu, struct packet_stream *out);

void bundle_release(struct bundle *bundle);
