#include "capture/streams.h"

#include <string.h>

#include "base/macros.h"

_Static_assert((int)CONTEXT_HARD_IRQ == WAKE_HARD_IRQ && (int)CONTEXT_SOFT_IRQ == WAKE_SOFT_IRQ &&
		       (int)CONTEXT_TIMER == WAKE_TIMER && (int)CONTEXT_UNKNOWN == WAKE_UNKNOWN &&
		       (int)CONTEXT_NETWORK == WAKE_NETWORK && (int)CONTEXT_BY_SENDER == WAKE_BY_SENDER,
	       "a record's context is copied as it is");

_Static_assert((int)SOURCE_TIMER == INTERRUPT_TIMER && (int)SOURCE_SOFTIRQ == INTERRUPT_SOFTIRQ,
	       "and so is its source");

_Static_assert((int)RECORD_DETOUR_STEAL == DETOUR_STEAL && (int)RECORD_DETOUR_RECLAIM == DETOUR_RECLAIM &&
		       (int)RECORD_DETOUR_COMPACTION == DETOUR_COMPACTION,
	       "and the kind of a detour");

static inline int16_t prio_of(uint64_t bits)
{
	return (int16_t)((int)BITS_GET(BITS_PRIO, bits) - 1);
}

static ALWAYS_INLINE void begin_event(struct event *event, struct record record, enum event_kind kind,
				      uint16_t cpu)
{
	*event = (struct event){
		.time = record.time,
		.kind = (uint8_t)kind,
		.cpu = cpu,
		.tid = (int32_t)BITS_GET(BITS_TID, record.bits),
	};
}

static ALWAYS_INLINE void decode_switch(struct event *event, struct record record, uint16_t cpu)
{
	begin_event(event, record, EVENT_SWITCH, cpu);
	event->sw.prev_tid = (int32_t)BITS_GET(BITS_SWITCH_PREV_TID, record.bits);
	event->sw.prev_state = (uint16_t)(1U << BITS_GET(BITS_SWITCH_STATE, record.bits) >> 1);
	event->sw.prio = prio_of(record.bits);
}

static ALWAYS_INLINE void decode_waking(struct event *event, struct record record, uint16_t cpu)
{
	begin_event(event, record, EVENT_WAKING, cpu);
	event->waking.prio = prio_of(record.bits);
	event->waking.target_cpu = (uint16_t)BITS_GET(BITS_CPU, record.bits);
	event->waking.context = (uint16_t)BITS_GET(BITS_WAKING_CONTEXT, record.bits);
}

static void hide_if_marked(struct event *event, struct record record)
{
	if (BITS_GET(BITS_HIDDEN, record.bits)) {
		event->tid = TID_FILTERED + event->cpu;
		event->sw.prio = PRIO_DEFAULT;
	}
}

/*
 * Decodes a switch with notes before it, or a record of a rare kind. Returns the position after its events.
 */
static struct event *decode_slowly(struct cpu_stream *stream, struct event *event, struct record record,
				   uint16_t cpu)
{
	switch (BITS_GET(BITS_KIND, record.bits)) {
	case RECORD_SWITCH:
		if (stream->throttle_note) {
			begin_event(event, record, EVENT_THROTTLE_CLOCK, cpu);
			event->throttle_clock.ns = BITS_GET(BITS_THROTTLE_CLOCK, stream->throttle_note) << 10;
			event->throttle_clock.group =
				(uint32_t)BITS_GET(BITS_THROTTLE_GROUP, stream->throttle_note);
			event++;
		}
		decode_switch(event, record, cpu);
		hide_if_marked(event, record);
		if (BITS_GET(BITS_SWITCH_PREV_HIDDEN, record.bits))
			event->sw.prev_tid = TID_FILTERED + cpu;
		event->sw.lock = stream->lock;
		stream->lock = 0;
		stream->throttle_note = 0;
		stream->in_gap = false;
		if (BITS_GET(BITS_SWITCH_IO_WAIT, record.bits)) {
			begin_event(++event, record, EVENT_IO_WAIT, cpu);
			event->tid = event[-1].sw.prev_tid;
		}
		return event + 1;
	case RECORD_INTERRUPT:
		*event = (struct event){ .time = record.time, .kind = EVENT_INTERRUPT, .cpu = cpu };
		event->interrupt.ns = BITS_GET(BITS_INTERRUPT_NS, record.bits);
		event->interrupt.source = (uint16_t)BITS_GET(BITS_INTERRUPT_SOURCE, record.bits);
		event->interrupt.paused_ns = (uint32_t)BITS_GET(BITS_INTERRUPT_PAUSES, record.bits) << 7;
		event->interrupt.number = (uint16_t)BITS_GET(BITS_INTERRUPT_NUMBER, record.bits);
		return event + 1;
	case RECORD_MIGRATE:
		begin_event(event, record, EVENT_MIGRATE, cpu);
		event->migrate.prio = prio_of(record.bits);
		event->migrate.from = (uint16_t)BITS_GET(BITS_CPU, record.bits);
		event->migrate.to = (uint16_t)BITS_GET(BITS_MIGRATE_TO, record.bits);
		return event + 1;
	case RECORD_NOTE_RUNNING:
		begin_event(event, record, EVENT_RUNNING, cpu);
		event->sw.prio = prio_of(record.bits);
		hide_if_marked(event, record);
		stream->in_gap = false;
		return event + 1;
	case RECORD_NOTE_THROTTLE_START:
		*event = (struct event){ .time = record.time, .kind = EVENT_THROTTLE_START, .cpu = cpu };
		event->throttle_start.ago = BITS_GET(BITS_THROTTLE_AGO, record.bits) << 12;
		event->throttle_start.to_refill = (uint32_t)BITS_GET(BITS_THROTTLE_TO_REFILL, record.bits)
						  << 11;
		event->throttle_start.period = (uint32_t)BITS_GET(BITS_THROTTLE_PERIOD, record.bits) << 11;
		return event + 1;
	case RECORD_NOTE_DETOUR:
		begin_event(event, record, EVENT_DETOUR, cpu);
		event->detour.ns = BITS_GET(BITS_DETOUR_NS, record.bits);
		event->detour.kind = (uint8_t)BITS_GET(BITS_DETOUR_KIND, record.bits);
		return event + 1;
	case RECORD_NOTE_RT_LIMIT:
		begin_event(event, record, EVENT_THROTTLED, cpu);
		event->flags =
			BITS_GET(BITS_LIMIT_IS_DEADLINE, record.bits) ? THROTTLE_DEADLINE : THROTTLE_REALTIME;
		event->throttled.ns = BITS_GET(BITS_LIMIT_LENGTH, record.bits) << LIMIT_UNIT_SHIFT;
		event->throttled.ended_ago = BITS_GET(BITS_LIMIT_AGO, record.bits) << LIMIT_UNIT_SHIFT;
		return event + 1;
	case RECORD_NOTE_LOCK:
		stream->lock = (uint32_t)BITS_GET(BITS_LOCK, record.bits);
		return event;
	default:
		stream->throttle_note = record.bits;
		return event;
	}
}

/* Returns how many of the records are switches and notes. */
static struct block_header decode(struct streams *streams, uint32_t cpu, const struct record *records,
				  size_t count)
{
	struct cpu_stream *stream = &streams->cpus[cpu];
	struct event *event = sorter_reserve(streams->sorter, LANE_FIRST_CPU + (size_t)cpu, 2 * count + 1);
	struct block_header counts = { 0 };
	bool plain = false; /* It is true while no note waits for the next switch. */

	if (!event)
		return counts;
	for (const struct record *record = records; record < records + count; record++) {
		uint64_t kind = BITS_GET(BITS_KIND, record->bits);

		if (kind == RECORD_SWITCH && plain && !BITS_GET(BITS_SWITCH_UNUSUAL, record->bits)) {
			decode_switch(event++, *record, (uint16_t)cpu);
			counts.switches++;
		} else if (kind == RECORD_WAKING) {
			decode_waking(event++, *record, (uint16_t)cpu);
		} else if (kind == RECORD_NOTE_SERVED) {
			sleep_decoder_add_served(streams->sleeps, *record, (uint16_t)cpu);
			counts.notes++;
		} else {
			event = decode_slowly(stream, event, *record, (uint16_t)cpu);
			plain = kind == RECORD_SWITCH;
			counts.switches += plain;
			counts.notes += kind >= RECORD_NOTE_LOCK;
		}
	}
	sorter_commit(streams->sorter, LANE_FIRST_CPU + (size_t)cpu, event);
	return counts;
}

static void push_loss(struct streams *streams, uint32_t cpu, uint64_t time, struct event loss)
{
	loss.time = time;
	loss.kind = EVENT_LOSS;
	loss.cpu = (uint16_t)cpu;
	sorter_push(streams->sorter, LANE_FIRST_CPU + (size_t)cpu, &loss);
}

void streams_add_loss(struct streams *streams, uint32_t cpu, uint64_t time, uint64_t events)
{
	push_loss(streams, cpu, time, (struct event){ .loss.events = events });
}

/* The gap begins when the stream was last known to be complete. */
static void skip_to(struct streams *streams, uint32_t cpu, const struct block_header *position)
{
	struct cpu_stream *stream = &streams->cpus[cpu];
	struct event loss = {
		.flags = EVENT_GAP,
		.loss.events =
			position->first - stream->taken.first - (position->notes - stream->taken.notes),
		.loss.switches = position->switches - stream->taken.switches,
	};

	push_loss(streams, cpu, MAX(stream->last_time, stream->complete_until) + 1, loss);
	stream->taken = *position;
	stream->in_gap = true;
	stream->lock = 0;
	stream->throttle_note = 0;
}

/* Takes those of a block's first `count` records that are new. */
static void take_block(struct streams *streams, uint32_t cpu, const struct block *block, size_t count)
{
	struct cpu_stream *stream = &streams->cpus[cpu];

	if (block->header.first > stream->taken.first)
		skip_to(streams, cpu, &block->header);

	uint64_t skip = stream->taken.first - block->header.first;

	if (skip >= count)
		return;

	struct block_header counts = decode(streams, cpu, block->records + skip, count - skip);

	stream->taken.first = block->header.first + count;
	stream->taken.switches += counts.switches;
	stream->taken.notes += counts.notes;
	stream->last_time = block->records[count - 1].time;
	/* The next record may carry the same time. */
	stream->complete_until = MAX(stream->complete_until, stream->last_time - 1);
}

void streams_take_record(void *context, const void *record, size_t size)
{
	struct streams *streams = context;
	const struct block *block = record;
	const struct lone_record *lone = record;

	if (size == sizeof(*block) && block->header.cpu < streams->count)
		take_block(streams, (uint32_t)block->header.cpu, block, BLOCK_RECORDS);
	else if (size == sizeof(*lone) && lone->cpu < streams->count)
		decode(streams, (uint32_t)lone->cpu, &lone->record, 1);
	else if (size != sizeof(*block) && size != sizeof(*lone))
		sleep_decoder_take(streams->sleeps, record, size);
}

void streams_mark(struct streams *streams, uint64_t horizon)
{
	streams->horizon = horizon;
	for (uint32_t cpu = 0; cpu < streams->count; cpu++) {
		const struct stage *stage = &streams->stages[cpu];
		struct cpu_stream *stream = &streams->cpus[cpu];
		uint64_t dropped = __atomic_load_n(&stage->dropped, __ATOMIC_RELAXED);

		stream->marked_task_handler = __atomic_load_n(&stage->task_handlers, __ATOMIC_ACQUIRE);
		stream->marked_busy = __atomic_load_n(&stage->busy, __ATOMIC_ACQUIRE);
		stream->marked_head = __atomic_load_n(&stage->head, __ATOMIC_ACQUIRE);
		if (dropped != stream->dropped) {
			streams_add_loss(streams, cpu, stream->tasks_complete_until + 1,
					 dropped - stream->dropped);
			stream->dropped = dropped;
			streams->dropped_task_records = true;
		}
	}
}

/* Returns whether the stream is now complete up to the horizon. */
static bool take_stage(struct streams *streams, uint32_t cpu)
{
	const struct block *live = &streams->stages[cpu].block;
	const struct cpu_stream *stream = &streams->cpus[cpu];
	size_t staged = stream->marked_head % BLOCK_RECORDS;
	uint64_t first = stream->marked_head - staged;
	struct block copy;

	if (stream->taken.first >= stream->marked_head)
		return !stream->marked_busy;

	memcpy(&copy, live, sizeof(copy.header) + staged * sizeof(struct record));
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	if (__atomic_load_n(&live->header.first, __ATOMIC_RELAXED) != first)
		return false; /* The block was sent meanwhile, and the copy may hold the next one. */
	copy.header.first = first;

	/*
	 * BPF has no store barrier on older kernels, so on arm64 a new record may not be visible yet. A
	 * record whose time is in order and before the horizon is visible.
	 */
	size_t count = stream->taken.first > first ? stream->taken.first - first : 0;

	for (uint64_t time = stream->last_time; count < staged; time = copy.records[count++].time)
		if (copy.records[count].time < time || copy.records[count].time > streams->horizon)
			break;
	take_block(streams, cpu, &copy, count);
	return count < staged || !stream->marked_busy;
}

void streams_take_stages(struct streams *streams)
{
	for (uint32_t cpu = 0; cpu < streams->count; cpu++)
		if (take_stage(streams, cpu))
			streams->cpus[cpu].complete_until =
				MAX(streams->cpus[cpu].complete_until, streams->horizon);
}

void streams_confirm_tasks(struct streams *streams)
{
	/*
	 * The switch handler sends descriptions too, so task records are no more complete than the CPU's
	 * stream.
	 */
	for (struct cpu_stream *stream = streams->cpus; stream < streams->cpus + streams->count; stream++)
		if (!stream->marked_task_handler)
			stream->tasks_complete_until = MIN(streams->horizon, stream->complete_until);
}

uint64_t streams_sched_watermark(const struct streams *streams)
{
	uint64_t watermark = streams->horizon;

	for (uint32_t cpu = 0; cpu < streams->count; cpu++)
		watermark = MIN(watermark, streams->cpus[cpu].complete_until);
	return watermark;
}

uint64_t streams_watermark(const struct streams *streams)
{
	uint64_t watermark = streams->horizon;

	for (uint32_t cpu = 0; cpu < streams->count; cpu++)
		watermark = MIN(watermark, streams->cpus[cpu].tasks_complete_until);
	return watermark;
}

/*
 * Returns the tid that the lane's next switch or running note shows the CPU to have run until then, or
 * TID_UNKNOWN.
 */
static int32_t runs_before(const struct sorter_lane *lane)
{
	for (const struct event *event = lane->events + lane->first; event < lane->events + lane->end;
	     event++) {
		if (event->kind == EVENT_SWITCH)
			return event->sw.prev_tid;
		if (event->kind == EVENT_RUNNING)
			return event->tid;
		if (event->kind == EVENT_LOSS && event->flags & EVENT_GAP)
			break;
	}
	return TID_UNKNOWN;
}

void streams_check_last_slices(const struct streams *streams, struct model *model)
{
	for (size_t cpu = 0; cpu < streams->count && LANE_FIRST_CPU + cpu < streams->sorter->lane_count;
	     cpu++) {
		const struct task *current = model_current(model, cpu);
		int32_t tid = runs_before(&streams->sorter->lanes[LANE_FIRST_CPU + cpu]);

		if (current && current->kind < TASK_LOST && tid != TID_UNKNOWN && tid != current->tid)
			model_doubt_cpu(model, (uint16_t)cpu);
	}
}
