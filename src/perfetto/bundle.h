/* One CPU's events in the current chunk: switches and wakeups as compact columns, the rest in full. */
#pragma once

#include "base/macros.h"
#include "perfetto/packets.h"

struct column {
	uint8_t *bytes;
	size_t size;
	size_t capacity;
};

enum row_kind {
	ROW_SWITCH,
	ROW_WAKING,
	ROW_KIND_COUNT
};

/* A row has its time and these values. */
enum row_value {
	VALUE_TID,
	VALUE_COMM,
	VALUE_PRIO,
	VALUE_STATE,
	VALUE_TARGET_CPU = VALUE_STATE,
	VALUE_LOCK,
	VALUE_CONTEXT = VALUE_LOCK,
	VALUE_COUNT
};

enum {
	STAGED_ROWS = 128
};

/* The latest rows of one kind. They lie close together, and are packed into their columns many at once. */
struct staged_rows {
	uint64_t times[STAGED_ROWS];
	int32_t values[VALUE_COUNT][STAGED_ROWS];
};

struct row_columns {
	uint64_t last_time;
	struct column times;
	struct column values[VALUE_COUNT];
};

/* A zeroed struct is an empty bundle. */
struct bundle {
	uint32_t id; /* Never 0 and never repeated, so tasks can remember their place in `comms`. */
	uint32_t rows_of_room;
	uint32_t staged[ROW_KIND_COUNT];
	struct staged_rows *stage; /* It has an element for each kind. */
	struct comm *comms;
	size_t comm_count;
	size_t comm_capacity;
	uint32_t stage_rows;
	bool lost_events;
	bool out_of_memory;
	struct row_columns columns[ROW_KIND_COUNT];
	uint32_t comm_by_hash[256]; /* A cache: a miss only repeats a name. */
	struct schedscope_stream *full_events;
};

/* An open FtraceEvent and its payload. */
struct full_event {
	struct schedscope_message bundle;
	struct schedscope_message envelope;
	struct schedscope_message payload;
};

/* Empties the stage, and sets rows_of_room, which can be up to STAGED_ROWS. False when out of memory. */
bool bundle_make_room(struct bundle *bundle, uint32_t rows);

/* Returns the most bytes that bundle_flush() can write, even once the rows of room are used. */
size_t bundle_size_bound(const struct bundle *bundle);

/* Returns the name's place in the bundle's table. A row of room includes room for a name. */
uint32_t bundle_intern(struct bundle *bundle, const struct comm *comm);

/* These two fill in a place in the stage, for the caller to count. `comm` is from bundle_intern(). */
static ALWAYS_INLINE void stage_switch(struct staged_rows *stage, size_t place, uint64_t time,
				       const struct event *event, uint32_t comm)
{
	struct staged_rows *rows = &stage[ROW_SWITCH];

	rows->times[place] = time;
	rows->values[VALUE_TID][place] = event->tid;
	rows->values[VALUE_COMM][place] = (int32_t)comm;
	rows->values[VALUE_PRIO][place] = event->sw.prio;
	rows->values[VALUE_STATE][place] = event->sw.prev_state;
	rows->values[VALUE_LOCK][place] = (int32_t)event->sw.lock;
}

static ALWAYS_INLINE void stage_waking(struct staged_rows *stage, size_t place, uint64_t time,
				       const struct event *event, uint32_t comm)
{
	struct staged_rows *rows = &stage[ROW_WAKING];

	rows->times[place] = time;
	rows->values[VALUE_TID][place] = event->tid;
	rows->values[VALUE_COMM][place] = (int32_t)comm;
	rows->values[VALUE_PRIO][place] = event->waking.prio;
	rows->values[VALUE_TARGET_CPU][place] = event->waking.target_cpu;
	rows->values[VALUE_CONTEXT][place] = event->waking.context;
}

/* Returns the payload, which is `field` of the event, or NULL when out of memory. */
struct schedscope_message *bundle_begin_event(struct bundle *bundle, struct full_event *event, uint64_t time,
					      int32_t current_tid, uint32_t field);
void bundle_end_event(struct full_event *event);

/* Writes the bundle's packet and empties it. */
void bundle_flush(struct bundle *bundle, uint32_t cpu, struct packet_stream *out);

void bundle_release(struct bundle *bundle);
