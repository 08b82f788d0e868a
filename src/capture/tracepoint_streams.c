#include "capture/tracepoint_streams.h"

#include "base/clock.h"
#include "capture/tracepoint_markers.h"

#define BLOCK_HEADER_SIZE offsetof(struct tracepoint_block, bytes)

static void take_record(struct tracepoint_streams *streams, size_t stage,
			const struct tracepoint_record *record)
{
	struct selected_tracepoint *selected = &streams->set->events[record->index];

	if (streams->shedding) {
		selected->shed++;
		return;
	}

	struct tracepoint *tracepoint =
		selected->handler == HANDLER_MARKER
			? marker_decode(&selected->decoder, TRACEPOINT_RAW(record), record->size)
			: record_decode(&selected->decoder, &streams->symbolizer, TRACEPOINT_RAW(record),
					record->size);

	if (!tracepoint) {
		streams->model->out_of_memory = true;
		return;
	}
	selected->truncated += tracepoint->truncated;
	ledger_add(&streams->model->ledger, LEFT_OUT_CUT_TRACEPOINTS, tracepoint->truncated);
	tracepoint->context = (uint16_t)(record->who >> TRACEPOINT_CONTEXT_SHIFT);
	sorter_push(streams->sorter, streams->first_lane + stage,
		    &(struct event){ .time = record->time,
				     .kind = EVENT_TRACEPOINT,
				     .cpu = (uint16_t)(stage / TRACEPOINT_STAGES_PER_CPU),
				     .tid = (int32_t)(record->who & TRACEPOINT_TID_MASK),
				     .tracepoint = tracepoint });
}

/*
 * On arm64 a stage's newest records may not be visible yet. A record that is in order and old enough is
 * visible.
 */
static bool is_sound(const struct tracepoint_streams *streams, const struct tracepoint_stream *stream,
		     const struct tracepoint_record *record, size_t room, uint64_t latest)
{
	return record->time >= stream->last_time && record->time <= latest &&
	       record->index < streams->set->count && TRACEPOINT_SPAN(record->size) <= room &&
	       record->size >= streams->set->events[record->index].decoder.format->fixed_size;
}

/* Takes the new records among a block's first `used` bytes, up to `latest`. Returns whether that was all. */
static bool take_records(struct tracepoint_streams *streams, size_t stage,
			 const struct tracepoint_block *block, size_t used, uint64_t latest)
{
	struct tracepoint_stream *stream = &streams->streams[stage];
	uint64_t start = TRACEPOINT_HEAD(block->number, 0);

	for (stream->taken = MAX(stream->taken, start); stream->taken < start + used;) {
		const struct tracepoint_record *record =
			(const void *)(block->bytes + (stream->taken - start));

		if (!is_sound(streams, stream, record, start + used - stream->taken, latest))
			return false;
		take_record(streams, stage, record);
		stream->taken += TRACEPOINT_SPAN(record->size);
		stream->last_time = record->time;
		stream->complete_until = MAX(stream->complete_until, record->time - 1);
	}
	return true;
}

void tracepoint_streams_take_block(void *context, const void *record, size_t size)
{
	struct tracepoint_streams *streams = context;
	const struct tracepoint_block *block = record;

	if (block->stage < streams->count)
		take_records(streams, block->stage, block, size - BLOCK_HEADER_SIZE, UINT64_MAX);
}

void tracepoint_streams_mark(struct tracepoint_streams *streams, uint64_t horizon)
{
	streams->horizon = horizon;
	for (size_t i = 0; i < streams->count; i++) {
		streams->streams[i].marked_busy = __atomic_load_n(&streams->stages[i].busy, __ATOMIC_ACQUIRE);
		streams->streams[i].marked_head = __atomic_load_n(&streams->stages[i].head, __ATOMIC_ACQUIRE);
	}
}

/* Returns whether the stream is now complete up to the horizon. */
static bool take_stage(struct tracepoint_streams *streams, size_t stage)
{
	const struct tracepoint_block *live = &streams->stages[stage].block;
	const struct tracepoint_stream *stream = &streams->streams[stage];
	size_t used = TRACEPOINT_HEAD_USED(stream->marked_head);
	struct tracepoint_block copy;

	if (stream->taken >= stream->marked_head || !used)
		return !stream->marked_busy || stream->last_time > streams->horizon;
	memcpy(copy.bytes, live->bytes, used);
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	copy.number = __atomic_load_n(&live->number, __ATOMIC_RELAXED);
	if (TRACEPOINT_HEAD(copy.number, used) != stream->marked_head)
		return false; /* The block was sent meanwhile, and the copy may hold the next one. */
	return !take_records(streams, stage, &copy, used, streams->horizon) || !stream->marked_busy;
}

void tracepoint_streams_take_stages(struct tracepoint_streams *streams)
{
	for (size_t i = 0; i < streams->count; i++)
		if (take_stage(streams, i))
			streams->streams[i].complete_until =
				MAX(streams->streams[i].complete_until, streams->horizon);
}

uint64_t tracepoint_streams_watermark(const struct tracepoint_streams *streams)
{
	uint64_t watermark = UINT64_MAX;

	for (size_t i = 0; i < streams->count; i++)
		watermark = MIN(watermark, streams->streams[i].complete_until);
	return watermark;
}

void tracepoint_streams_report_losses(struct tracepoint_streams *streams, uint64_t from, uint64_t to)
{
	for (size_t i = 0; i < streams->set->count; i++) {
		struct selected_tracepoint *selected = &streams->set->events[i];
		uint64_t lost = __atomic_load_n(&streams->ring_losses[i], __ATOMIC_RELAXED) + selected->shed +
				selected->skipped;

		if (lost == selected->reported)
			continue;

		struct event event = {
			.time = from,
			.kind = EVENT_TRACEPOINT_LOSS,
			.tracepoint_loss.events = lost - selected->reported,
			.tracepoint_loss.name = string_pool_intern(&streams->model->strings, selected->path,
								   strlen(selected->path)),
			.tracepoint_loss.span_us = (uint32_t)MIN(howmany(to - from, NS_PER_US), UINT32_MAX),
		};

		sorter_push(streams->sorter, streams->first_lane + streams->count, &event);
		selected->reported = lost;
	}
}
