#include "perfetto/bundle.h"

#include "base/array.h"
#include "base/macros.h"

/* Six varints at their longest and a new name; and the tags and lengths of a whole packet. */
enum {
	ROW_SIZE_BOUND = 52,
	PACKET_OVERHEAD_BOUND = 128
};

static const uint32_t column_fields[COLUMN_COUNT] = {
	[COLUMN_SWITCH_TIME] = COMPACT_SCHED__SWITCH_TIMESTAMP,
	[COLUMN_SWITCH_STATE] = COMPACT_SCHED__SWITCH_PREV_STATE,
	[COLUMN_SWITCH_TID] = COMPACT_SCHED__SWITCH_NEXT_PID,
	[COLUMN_SWITCH_PRIO] = COMPACT_SCHED__SWITCH_NEXT_PRIO,
	[COLUMN_SWITCH_COMM] = COMPACT_SCHED__SWITCH_NEXT_COMM_INDEX,
	[COLUMN_SWITCH_LOCK] = COMPACT_SCHED__SWITCH_PREV_LOCK,
	[COLUMN_WAKING_TIME] = COMPACT_SCHED__WAKING_TIMESTAMP,
	[COLUMN_WAKING_TID] = COMPACT_SCHED__WAKING_PID,
	[COLUMN_WAKING_CPU] = COMPACT_SCHED__WAKING_TARGET_CPU,
	[COLUMN_WAKING_PRIO] = COMPACT_SCHED__WAKING_PRIO,
	[COLUMN_WAKING_COMM] = COMPACT_SCHED__WAKING_COMM_INDEX,
	[COLUMN_WAKING_CONTEXT] = COMPACT_SCHED__WAKING_COMMON_FLAGS,
};

/* The longest that a row's value is in each column. */
static const uint8_t column_widths[COLUMN_COUNT] = {
	[COLUMN_SWITCH_TIME] = 10, [COLUMN_SWITCH_STATE] = 3, [COLUMN_SWITCH_TID] = 4,
	[COLUMN_SWITCH_PRIO] = 10, [COLUMN_SWITCH_COMM] = 3,  [COLUMN_SWITCH_LOCK] = 5,
	[COLUMN_WAKING_TIME] = 10, [COLUMN_WAKING_TID] = 4,   [COLUMN_WAKING_CPU] = 3,
	[COLUMN_WAKING_PRIO] = 10, [COLUMN_WAKING_COMM] = 3,  [COLUMN_WAKING_CONTEXT] = 3,
};

static void empty_stage(struct bundle *bundle)
{
	uint8_t *start = bundle->stage;

	for (size_t i = 0; bundle->stage_rows && i < COLUMN_COUNT; i++) {
		struct column *column = &bundle->columns[i];
		size_t size = (size_t)(bundle->rows.next[i] - start);

		if (ARRAY_RESERVE(column->bytes, column->capacity, column->size + size + 1)) {
			memcpy(column->bytes + column->size, start, size);
			column->size += size;
		} else {
			bundle->out_of_memory = true;
		}
		start += (size_t)bundle->stage_rows * column_widths[i];
	}
	bundle->stage_rows = bundle->rows.room = 0;
}

bool bundle_make_room(struct bundle *bundle, uint32_t rows)
{
	size_t size = 0;

	empty_stage(bundle);
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		size += (size_t)rows * column_widths[i];
	if (!ARRAY_RESERVE(bundle->stage, bundle->stage_capacity, size))
		bundle->out_of_memory = true;
	if (!ARRAY_RESERVE(bundle->comms, bundle->comm_capacity, bundle->comm_count + rows))
		bundle->out_of_memory = true;
	if (bundle->out_of_memory)
		return false;
	bundle->rows.next[0] = bundle->stage;
	for (size_t i = 1; i < COLUMN_COUNT; i++)
		bundle->rows.next[i] = bundle->rows.next[i - 1] + (size_t)rows * column_widths[i - 1];
	bundle->stage_rows = bundle->rows.room = rows;
	return true;
}

size_t bundle_size_bound(const struct bundle *bundle)
{
	size_t size = PACKET_OVERHEAD_BOUND + bundle->comm_count * (COMM_SIZE + 1) +
		      (size_t)bundle->stage_rows * ROW_SIZE_BOUND;

	for (size_t i = 0; i < COLUMN_COUNT; i++)
		size += bundle->columns[i].size;
	return size + (bundle->full_events ? schedscope_stream_size(bundle->full_events) : 0);
}

struct interned_name bundle_intern(struct bundle *bundle, int32_t tid, const struct comm *comm)
{
	uint8_t bytes[SCHEDSCOPE_VARINT_MAX_SIZE] = { 0 };
	uint64_t words[2];

	memcpy(words, comm, sizeof(words));

	uint32_t *index = &bundle->comm_by_hash[(words[0] + words[1] * 31) * 0x9e3779b97f4a7c15 >> 56];

	if (*index >= bundle->comm_count || memcmp(&bundle->comms[*index], words, sizeof(words)) != 0) {
		*index = (uint32_t)bundle->comm_count++;
		bundle->comms[*index] = *comm;
	}

	struct interned_name name = { .bundle = bundle->id, .index = *index };

	name.tid_size = (uint32_t)(schedscope_varint_encode(bytes, (uint32_t)tid) - bytes);
	memcpy(&name.tid_bytes, bytes, sizeof(name.tid_bytes));
	return name;
}

struct schedscope_message *bundle_begin_event(struct bundle *bundle, struct full_event *event, uint64_t time,
					      int32_t current_tid, uint32_t field)
{
	if (!bundle->full_events && !(bundle->full_events = schedscope_stream_new_heap(4096))) {
		bundle->out_of_memory = true;
		return NULL;
	}
	schedscope_message_init(&event->bundle, bundle->full_events);
	schedscope_message_begin(&event->bundle, FTRACE_EVENT_BUNDLE__EVENT, &event->envelope);
	schedscope_message_uint(&event->envelope, FTRACE_EVENT__TIMESTAMP, time);
	schedscope_message_uint(&event->envelope, FTRACE_EVENT__PID, (uint32_t)current_tid);
	schedscope_message_begin(&event->envelope, field, &event->payload);
	return &event->payload;
}

void bundle_end_event(struct full_event *event)
{
	schedscope_message_end(&event->payload);
	schedscope_message_end(&event->envelope);
}

static void flush_full_events(struct bundle *bundle, struct schedscope_message *payload)
{
	size_t size = bundle->full_events ? schedscope_stream_size(bundle->full_events) : 0;

	if (!size)
		return;

	SCOPED(free) void *bytes = malloc(size);

	if (bytes && schedscope_stream_heap_copy(bundle->full_events, bytes, size) == 0)
		schedscope_message_raw(payload, bytes, size);
	else
		bundle->out_of_memory = true;
	schedscope_stream_heap_reset(bundle->full_events);
}

/* Empties an optional column that holds nothing but one value. */
static void drop_if_all(struct column *column, uint32_t value)
{
	uint8_t bytes[SCHEDSCOPE_VARINT_MAX_SIZE];
	size_t width = (size_t)(schedscope_varint_encode(bytes, value) - bytes), size = column->size;

	if (size >= width && memcmp(column->bytes, bytes, width) == 0 &&
	    memcmp(column->bytes, column->bytes + width, size - width) == 0)
		column->size = 0;
}

static void flush_columns(struct bundle *bundle, struct schedscope_message *payload, struct noise *noise)
{
	struct schedscope_message compact;

	empty_stage(bundle);
	if (!bundle->comm_count)
		return;
	drop_if_all(&bundle->columns[COLUMN_SWITCH_LOCK], 0);
	drop_if_all(&bundle->columns[COLUMN_WAKING_CONTEXT], WAKE_UNKNOWN);

	schedscope_message_begin(payload, FTRACE_EVENT_BUNDLE__COMPACT_SCHED, &compact);
	for (size_t i = 0; i < bundle->comm_count; i++)
		schedscope_message_string(&compact, COMPACT_SCHED__INTERN_TABLE, bundle->comms[i].text);

	size_t times_start = schedscope_stream_size(compact.stream);

	for (size_t i = 0; i < COLUMN_COUNT; i++) {
		struct column *column = &bundle->columns[i];

		if (column->size)
			schedscope_message_bytes(&compact, column_fields[i], column->bytes, column->size);
		column->size = 0;
		if (i == COLUMN_WAKING_TIME)
			noise_add(noise, times_start, schedscope_stream_size(compact.stream));
	}
	schedscope_message_end(&compact);
}

void bundle_flush(struct bundle *bundle, uint32_t cpu, struct packet_stream *out)
{
	struct packet packet;
	struct schedscope_message *payload = packet_begin(&packet, out, 0, TRACE_PACKET__FTRACE_EVENTS);

	schedscope_message_uint(payload, FTRACE_EVENT_BUNDLE__CPU, cpu);
	if (bundle->lost_events)
		schedscope_message_uint(payload, FTRACE_EVENT_BUNDLE__LOST_EVENTS, true);
	flush_full_events(bundle, payload);
	flush_columns(bundle, payload, &out->noise);
	packet_end(&packet);

	bundle->id = 0;
	bundle->rows.last_switch = bundle->rows.last_waking = 0;
	bundle->lost_events = false;
	bundle->comm_count = 0;
}

void bundle_release(struct bundle *bundle)
{
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		free(bundle->columns[i].bytes);
	free(bundle->stage);
	free(bundle->comms);
	schedscope_stream_free(bundle->full_events);
}
