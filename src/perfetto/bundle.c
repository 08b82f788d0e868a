#include "perfetto/bundle.h"

#include "base/array.h"
#include "base/macros.h"
#include "perfetto/varints.h"

/* Six varints at their longest and a new name; and the tags and lengths of a whole packet. */
enum {
	ROW_SIZE_BOUND = 57,
	PACKET_OVERHEAD_BOUND = 128
};

static const uint32_t time_fields[ROW_KIND_COUNT] = { COMPACT_SCHED__SWITCH_TIMESTAMP,
						      COMPACT_SCHED__WAKING_TIMESTAMP };

static const uint32_t value_fields[ROW_KIND_COUNT][VALUE_COUNT] = {
	[ROW_SWITCH] = { COMPACT_SCHED__SWITCH_NEXT_PID, COMPACT_SCHED__SWITCH_NEXT_COMM_INDEX,
			 COMPACT_SCHED__SWITCH_NEXT_PRIO, COMPACT_SCHED__SWITCH_PREV_STATE,
			 COMPACT_SCHED__SWITCH_PREV_LOCK },
	[ROW_WAKING] = { COMPACT_SCHED__WAKING_PID, COMPACT_SCHED__WAKING_COMM_INDEX,
			 COMPACT_SCHED__WAKING_PRIO, COMPACT_SCHED__WAKING_TARGET_CPU,
			 COMPACT_SCHED__WAKING_COMMON_FLAGS },
};

static bool reserve(struct bundle *bundle, struct column *column, size_t count)
{
	bundle->out_of_memory |=
		!ARRAY_RESERVE(column->bytes, column->capacity,
			       column->size + count * SCHEDSCOPE_VARINT_MAX_SIZE + VARINTS_SLACK);
	return !bundle->out_of_memory;
}

/* A column has the steps from one time to the next. The first is from 0, and so far too large for 32 bits. */
static void pack_times(struct column *column, uint64_t last, const uint64_t *times, size_t count)
{
	uint8_t *out = schedscope_varint_encode(column->bytes + column->size, times[0] - last);
	int32_t steps[STAGED_ROWS];

	if (UNLIKELY(times[count - 1] - times[0] > INT32_MAX)) {
		for (size_t i = 1; i < count; i++)
			out = schedscope_varint_encode(out, times[i] - times[i - 1]);
	} else {
		for (size_t i = 1; i < count; i++)
			steps[i] = (int32_t)(times[i] - times[i - 1]);
		out = varints_pack(out, steps + 1, count - 1);
	}
	column->size = (size_t)(out - column->bytes);
}

static void empty_stage(struct bundle *bundle)
{
	for (size_t kind = 0; kind < ROW_KIND_COUNT; bundle->staged[kind++] = 0) {
		struct row_columns *columns = &bundle->columns[kind];
		size_t count = bundle->staged[kind];

		if (!count || !reserve(bundle, &columns->times, count))
			continue;

		const struct staged_rows *rows = &bundle->stage[kind];

		pack_times(&columns->times, columns->last_time, rows->times, count);
		columns->last_time = rows->times[count - 1];
		for (size_t i = 0; i < VALUE_COUNT && reserve(bundle, &columns->values[i], count); i++) {
			struct column *column = &columns->values[i];

			column->size =
				(size_t)(varints_pack(column->bytes + column->size, rows->values[i], count) -
					 column->bytes);
		}
	}
	bundle->stage_rows = bundle->rows_of_room = 0;
}

bool bundle_make_room(struct bundle *bundle, uint32_t rows)
{
	empty_stage(bundle);
	if (!bundle->stage && !(bundle->stage = aligned_alloc(64, ROW_KIND_COUNT * sizeof(*bundle->stage))))
		bundle->out_of_memory = true;
	if (!ARRAY_RESERVE(bundle->comms, bundle->comm_capacity, bundle->comm_count + rows))
		bundle->out_of_memory = true;
	if (bundle->out_of_memory)
		return false;
	bundle->stage_rows = bundle->rows_of_room = rows;
	return true;
}

size_t bundle_size_bound(const struct bundle *bundle)
{
	size_t size = PACKET_OVERHEAD_BOUND + bundle->comm_count * (COMM_SIZE + 1) +
		      (size_t)bundle->stage_rows * ROW_SIZE_BOUND;

	for (const struct row_columns *columns = bundle->columns; columns < bundle->columns + ROW_KIND_COUNT;
	     columns++) {
		size += columns->times.size;
		for (size_t i = 0; i < VALUE_COUNT; i++)
			size += columns->values[i].size;
	}
	return size + (bundle->full_events ? schedscope_stream_size(bundle->full_events) : 0);
}

uint32_t bundle_intern(struct bundle *bundle, const struct comm *comm)
{
	uint64_t words[2];

	memcpy(words, comm, sizeof(words));

	uint32_t *index = &bundle->comm_by_hash[(words[0] + words[1] * 31) * 0x9e3779b97f4a7c15 >> 56];

	if (*index >= bundle->comm_count || memcmp(&bundle->comms[*index], words, sizeof(words)) != 0) {
		*index = (uint32_t)bundle->comm_count++;
		bundle->comms[*index] = *comm;
	}
	return *index;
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

static void flush_column(struct column *column, struct schedscope_message *compact, uint32_t field)
{
	if (column->size)
		schedscope_message_bytes(compact, field, column->bytes, column->size);
	column->size = 0;
}

static void flush_columns(struct bundle *bundle, struct schedscope_message *payload, struct noise *noise)
{
	struct schedscope_message compact;

	empty_stage(bundle);
	if (!bundle->comm_count)
		return;
	drop_if_all(&bundle->columns[ROW_SWITCH].values[VALUE_LOCK], 0);
	drop_if_all(&bundle->columns[ROW_WAKING].values[VALUE_CONTEXT], WAKE_UNKNOWN);

	schedscope_message_begin(payload, FTRACE_EVENT_BUNDLE__COMPACT_SCHED, &compact);
	for (size_t i = 0; i < bundle->comm_count; i++)
		schedscope_message_string(&compact, COMPACT_SCHED__INTERN_TABLE, bundle->comms[i].text);

	size_t times_start = schedscope_stream_size(compact.stream);

	for (size_t kind = 0; kind < ROW_KIND_COUNT; kind++)
		flush_column(&bundle->columns[kind].times, &compact, time_fields[kind]);
	noise_add(noise, times_start, schedscope_stream_size(compact.stream));
	for (size_t kind = 0; kind < ROW_KIND_COUNT; kind++)
		for (size_t i = 0; i < VALUE_COUNT; i++)
			flush_column(&bundle->columns[kind].values[i], &compact, value_fields[kind][i]);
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
	bundle->columns[ROW_SWITCH].last_time = bundle->columns[ROW_WAKING].last_time = 0;
	bundle->lost_events = false;
	bundle->comm_count = 0;
}

void bundle_release(struct bundle *bundle)
{
	for (size_t kind = 0; kind < ROW_KIND_COUNT; kind++) {
		free(bundle->columns[kind].times.bytes);
		for (size_t i = 0; i < VALUE_COUNT; i++)
			free(bundle->columns[kind].values[i].bytes);
	}
	free(bundle->stage);
	free(bundle->comms);
	schedscope_stream_free(bundle->full_events);
}
