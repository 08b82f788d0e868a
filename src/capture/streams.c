#include "capture/streams.h"

#include <string.h>

#include "base/array.h"

enum {
	RECORDS_IN_CACHE = 4096, /* Their events fit the second-level cache beside the model's tasks. */
	FEWEST_RECORDS_OF_A_CPU = 32
};

void streams_decode(struct streams *streams, uint32_t cpu, const struct record *records, size_t count)
{
	size_t lane = LANE_FIRST_CPU + (size_t)cpu;
	struct event *event = sorter_reserve(streams->sorter, lane, 2 * count + 1);

	if (event)
		sorter_commit(
			streams->sorter, lane,
			decode_records(&streams->cpus[cpu].notes, event, records, count, (uint16_t)cpu));
}

/* Returns room at the end of the stream's queue, or NULL. */
static struct record *extend_queue(struct streams *streams, struct cpu_stream *stream, size_t count)
{
	if (!ARRAY_RESERVE(stream->queue, stream->capacity, stream->end + count)) {
		streams->sorter->out_of_memory = true;
		return NULL;
	}
	stream->end += count;
	return stream->queue + stream->end - count;
}

static void enqueue(struct streams *streams, struct cpu_stream *stream, const struct record *records,
		    size_t count)
{
	struct record *copy = extend_queue(streams, stream, count);
	uint64_t switches = 0, notes = 0;
	uint32_t kinds = 0;

	if (!copy)
		return;
	for (size_t i = 0; i < count; i++) {
		uint32_t kind = BITS_GET(BITS_KIND, records[i].bits);

		/* The next block is in another CPU's cache, and hardware reads ahead only within a page. */
		__builtin_prefetch(&records[i + BLOCK_RECORDS]);
		copy[i] = records[i];
		switches += kind == RECORD_SWITCH;
		notes += kind >= RECORD_NOTE_LOCK;
		kinds |= 1U << kind;
	}
	stream->taken.switches += switches;
	stream->taken.notes += notes;
	stream->last_time = copy[count - 1].time;
	stream->in_gap &= !switches && !(kinds & 1U << RECORD_NOTE_RUNNING);
	stream->queued_notes |= kinds;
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
	uint64_t time = MAX(stream->last_time, stream->complete_until) + 1;
	struct record *note = extend_queue(streams, stream, 1);

	if (note)
		*note = (struct record){ time, BITS_PUT(BITS_KIND, RECORD_NOTE_GAP) };
	push_loss(streams, cpu, time, loss);
	stream->taken = *position;
	stream->in_gap = true;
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
	enqueue(streams, stream, block->records + skip, count - skip);
	stream->taken.first = block->header.first + count;
	/* The next record may carry the same time. */
	stream->complete_until = MAX(stream->complete_until, stream->last_time - 1);
}

/* Such a record belongs to no switch, so it need not wait in the queue. */
static void take_lone_record(struct streams *streams, const struct lone_record *lone)
{
	if (BITS_GET(BITS_KIND, lone->record.bits) == RECORD_NOTE_SERVED)
		sleep_decoder_add_served(streams->sleeps, lone->record, (uint16_t)lone->cpu);
	else
		streams_decode(streams, (uint32_t)lone->cpu, &lone->record, 1);
}

void streams_take_record(void *context, const void *record, size_t size)
{
	struct streams *streams = context;
	const struct block *block = record;
	const struct lone_record *lone = record;

	if (size == sizeof(*block) && block->header.cpu < streams->count)
		take_block(streams, (uint32_t)block->header.cpu, block, BLOCK_RECORDS);
	else if (size == sizeof(*lone) && lone->cpu < streams->count)
		take_lone_record(streams, lone);
	else if (size != sizeof(*block) && size != sizeof(*lone))
		sleep_decoder_take(streams->sleeps, record, size);
}

bool streams_init(struct streams *streams, const struct stage *stages, struct cpu_groups groups,
		  struct sorter *sorter)
{
	*streams = (struct streams){ .stages = stages, .groups = groups, .sorter = sorter };
	streams->cpus = aligned_alloc(_Alignof(struct cpu_stream), groups.cpus * sizeof(struct cpu_stream));
	if (!streams->cpus)
		return false;
	memset(streams->cpus, 0, groups.cpus * sizeof(struct cpu_stream));
	streams->count = groups.cpus;
	return sorter_reserve(sorter, LANE_FIRST_CPU + groups.cpus - 1, 0);
}

void streams_free(struct streams *streams)
{
	for (uint32_t cpu = 0; cpu < streams->count; cpu++)
		free(streams->cpus[cpu].queue);
	free(streams->cpus);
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

void streams_take_stages(struct streams *streams, uint32_t group)
{
	for (uint32_t cpu = group_start(streams->groups, group);
	     cpu < group_start(streams->groups, group + 1); cpu++)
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

size_t stream_count_until(const struct cpu_stream *stream, uint64_t until)
{
	return PARTITION_POINT(i, stream->end - stream->first,
			       stream->queue[stream->first + i].time <= until);
}

void stream_drop(struct cpu_stream *stream, size_t count)
{
	stream->first += count;

	size_t left = stream->end - stream->first;

	if (!count || left > stream->first)
		return;
	memmove(stream->queue, stream->queue + stream->first, left * sizeof(*stream->queue));
	stream->first = stream->queued_notes = 0;
	stream->end = left;
	for (size_t i = 0; i < left; i++)
		stream->queued_notes |= 1U << BITS_GET(BITS_KIND, stream->queue[i].bits);
}

void streams_sum_served(struct streams *streams, uint64_t until)
{
	for (uint32_t cpu = 0; cpu < streams->count; cpu++) {
		struct cpu_stream *stream = &streams->cpus[cpu];

		if (!(stream->queued_notes & 1U << RECORD_NOTE_SERVED))
			continue;
		for (size_t i = stream->first, end = i + stream_count_until(stream, until); i < end; i++)
			if (BITS_GET(BITS_KIND, stream->queue[i].bits) == RECORD_NOTE_SERVED)
				sleep_decoder_add_served(streams->sleeps, stream->queue[i], (uint16_t)cpu);
	}
	if (streams->sleeps)
		sleep_decoder_flush_served(streams->sleeps);
}

static void release(struct streams *streams, uint64_t until)
{
	for (uint32_t cpu = 0; cpu < streams->count; cpu++) {
		struct cpu_stream *stream = &streams->cpus[cpu];
		size_t count = stream_count_until(stream, until);

		if (count)
			streams_decode(streams, cpu, stream->queue + stream->first, count);
		stream_drop(stream, count);
	}
}

uint64_t streams_step_end(const struct streams *streams, uint64_t until, size_t most)
{
	for (const struct cpu_stream *stream = streams->cpus; stream < streams->cpus + streams->count;
	     stream++)
		if (stream->end - stream->first > most)
			until = MIN(until, stream->queue[stream->first + most].time);
	return until;
}

void streams_feed(struct streams *streams, struct model *model, uint64_t until)
{
	size_t most = MAX(RECORDS_IN_CACHE / streams->count, FEWEST_RECORDS_OF_A_CPU);
	uint64_t end;

	do {
		end = streams_step_end(streams, until, most);
		release(streams, end);
		sorter_drain(streams->sorter, end, model_consume, model);
	} while (end < until && !streams->sorter->out_of_memory);
}

void streams_release_rest(struct streams *streams)
{
	release(streams, UINT64_MAX);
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
