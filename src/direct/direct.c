#include "direct/direct.h"

#include "base/array.h"
#include "base/clock.h"
#include "direct/encoder.h"

/* The model may take this many records a second, and save up one second's worth. That is about 0.3% of a CPU.
 */
#define ALLOWANCE UINT64_C(100000)
/* A stamp has room for hours, but the threads that have gone quiet should leave the tables sooner. */
#define LONGEST_BYPASS (60 * NS_PER_S)

enum {
	/* Each step is a chunk. A small one compresses badly, and a reader must hold a large one whole. */
	FEWEST_RECORDS = 2048,
	MOST_RECORDS = 1 << 19,
	MOST_RECORDS_OF_A_CPU = 1 << 15,
	/* A bypass does not pay if the model needs more than one record in this many. */
	RECORDS_PER_OTHER_EVENT = 4,
	THRIFT_UNDER_LOAD = 4, /* While the load lasts, the allowance grows this many times more slowly. */
	RECORDS_PER_RESTORED_THREAD = 8,
	WORTH_SHARING = 8192
};

struct direct {
	struct encoder encoders[GROUP_LIMIT];
	struct direct_parts parts;
	struct cpu_step *steps;
	uint32_t groups;
	uint64_t released_until;
	uint64_t allowance;
	uint64_t events;

	/* These describe the step that is being planned. */
	size_t records;
	size_t others;
	bool needs_states;
};

/* Returns where the next step ends, and counts its records. */
static uint64_t measure_step(struct direct *direct, uint64_t until)
{
	const struct streams *streams = direct->parts.streams;
	size_t most = MIN(MOST_RECORDS / streams->count, MOST_RECORDS_OF_A_CPU);

	until = MIN(until, MAX(streams_step_end(streams, until, most), direct->released_until + 1));
	direct->records = 0;
	for (uint32_t cpu = 0; cpu < streams->count; cpu++)
		direct->records += direct->steps[cpu].records =
			stream_count_until(&streams->cpus[cpu], until);
	return until;
}

/* Returns what the allowance must reach to end a bypass: a long turn for the model, and the cost of restoring
 * it. */
static uint64_t price_of_turn(const struct direct *direct)
{
	uint64_t price = ALLOWANCE;

	for (uint32_t group = 0; group < direct->groups; group++)
		price += direct->encoders[group].seen.by_tid.count * RECORDS_PER_RESTORED_THREAD;
	return price;
}

static bool can_afford_model(struct direct *direct, uint64_t until)
{
	uint64_t earned = MIN(until - direct->released_until, NS_PER_S) * ALLOWANCE / NS_PER_S;

	if (direct->parts.following == FOLLOW_NOTHING)
		return false;
	if (direct->parts.model->bypass.step) {
		direct->allowance += earned / THRIFT_UNDER_LOAD;
		return direct->allowance >= price_of_turn(direct) || 2 * direct->records <= earned;
	}
	direct->allowance = MIN(direct->allowance + earned, ALLOWANCE);
	return direct->allowance >= direct->records;
}

static struct sightings sightings_of(const struct direct *direct, int32_t tid)
{
	struct seen_thread sum = { 0 };

	for (uint32_t group = 0; group < direct->groups; group++) {
		const struct seen_thread *thread = seen_find(&direct->encoders[group].seen, tid);

		if (thread)
			seen_merge(&sum, thread);
	}
	return seen_sightings(&sum, direct->encoders->base);
}

static void restore(struct direct *direct, struct task *task)
{
	struct sightings seen = sightings_of(direct, task->tid);

	bypass_restore(direct->parts.model, task, &seen);
}

static void follow(struct direct *direct, int32_t tid)
{
	struct model *model = direct->parts.model;
	struct task *task = model_find_task(model, tid);

	if (task && bypass_follows(model, task))
		return;
	if (task) {
		restore(direct, task);
		bypass_follow(model, task);
	}
	for (uint32_t group = 0; group < direct->groups; group++)
		seen_remove(&direct->encoders[group].seen, tid);
}

/* Throttled time is a part of a wait, so the model must have seen that begin. Returns the number of waits. */
static size_t find_throttled(struct direct *direct, bool follows)
{
	const struct streams *streams = direct->parts.streams;
	size_t count = 0;

	for (uint32_t cpu = 0; cpu < streams->count; cpu++) {
		const struct cpu_stream *stream = &streams->cpus[cpu];
		bool is_noted = false;

		for (size_t i = 0;
		     stream->queued_notes & 1U << RECORD_NOTE_THROTTLE && i < direct->steps[cpu].records;
		     i++) {
			uint64_t bits = stream->queue[stream->first + i].bits,
				 kind = BITS_GET(BITS_KIND, bits);

			count += kind == RECORD_NOTE_THROTTLE;
			if (kind == RECORD_SWITCH && is_noted && follows)
				follow(direct, (int32_t)BITS_GET(BITS_TID, bits));
			is_noted = kind == RECORD_NOTE_THROTTLE || (is_noted && kind != RECORD_SWITCH);
		}
	}
	return count;
}

static void count_event(void *context, const struct event *event)
{
	struct direct *direct = context;

	direct->others++;
	direct->needs_states |= event->kind == EVENT_SWITCH || event->kind == EVENT_ASLEEP;
}

static bool bypass_pays(struct direct *direct, uint64_t until)
{
	if (direct->records < FEWEST_RECORDS)
		return false;
	/* A note, its switch and the wakeup before that all go to the model. */
	direct->others = 3 * find_throttled(direct, false);
	direct->needs_states = false;
	sorter_peek(direct->parts.streams->sorter, until, count_event, direct);
	return !direct->needs_states && direct->others * RECORDS_PER_OTHER_EVENT <= direct->records;
}

/* The other kinds are not placed among a CPU's events, and do not name its task. */
static bool is_stop(const struct event *event)
{
	return !event_owns_memory(event) || event_has_info(event) || event->kind == EVENT_TRACEPOINT;
}

static void plan_for_event(void *context, const struct event *event)
{
	struct direct *direct = context;
	struct model *model = direct->parts.model;

	if (event_has_info(event) || event->kind == EVENT_WAKING || event->kind == EVENT_MIGRATE)
		follow(direct, event->tid);
	if (event->kind == EVENT_EXEC)
		follow(direct, event->info->old_tid);
	if (!is_stop(event) || event->cpu >= direct->parts.streams->count)
		return;

	struct cpu_step *step = &direct->steps[event->cpu];

	if (!ARRAY_RESERVE(step->stops, step->stop_capacity, step->stop_count + 1)) {
		model->out_of_memory = true;
		return;
	}
	step->stops[step->stop_count++] =
		(struct stop){ MAX(event->time, model->now), event_has_info(event) ||
								     event->kind == EVENT_RUNNING ||
								     event->kind == EVENT_LOSS };
}

static int compare_stops(const void *left, const void *right)
{
	return COMPARE(((const struct stop *)left)->time, ((const struct stop *)right)->time);
}

static void encode_group(void *context, size_t group)
{
	struct direct *direct = context;
	struct cpu_groups groups = direct->parts.streams->groups;
	uint32_t first = group_start(groups, (uint32_t)group), end = group_start(groups, (uint32_t)group + 1);

	for (struct cpu_step *step = direct->steps + first; step < direct->steps + end; step++) {
		if (step->stop_count > 1)
			qsort(step->stops, step->stop_count, sizeof(*step->stops), compare_stops);
		step->next_time = writer_next_time(direct->parts.writer, (size_t)(step - direct->steps));
	}
	encoder_run(&direct->encoders[group], direct->steps, first, end);
}

static void catch_up(struct direct *direct)
{
	struct model *model = direct->parts.model;
	uint32_t cpus = direct->parts.streams->count;

	for (uint32_t cpu = 0; cpu < cpus; cpu++) {
		struct cpu_step *step = &direct->steps[cpu];

		if (step->catch_up.time) {
			bypass_catch_up(model, &step->catch_up);
			writer_count_bypassed(direct->parts.writer, cpu, step->switches, step->other_rows);
		}
		direct->events += step->switches + step->other_rows;
		*step = (struct cpu_step){ .stops = step->stops, .stop_capacity = step->stop_capacity };
	}
	for (uint32_t cpu = 0; cpu < cpus; cpu++) {
		const struct task *task = model_current(model, cpu);

		if (task && task->kind == TASK_THREAD && !bypass_follows(model, task)) {
			struct sightings seen = sightings_of(direct, task->tid);

			bypass_check_cpu(model, (uint16_t)cpu, &seen);
		}
	}
}

static void bypass_model(struct direct *direct, uint64_t until)
{
	const struct direct_parts *parts = &direct->parts;
	struct model *model = parts->model;

	for (uint32_t group = 0; !model->bypass.step && group < direct->groups; group++)
		encoder_restart(&direct->encoders[group],
				direct->released_until - MIN(direct->released_until, NS_PER_S));
	bypass_begin_step(model, MAX(direct->released_until, model->now));
	find_throttled(direct, true);
	sorter_peek(parts->streams->sorter, until, plan_for_event, direct);
	crew_run(direct->records >= WORTH_SHARING ? parts->crew : NULL, encode_group, direct, direct->groups);
	for (struct encoder *encoder = direct->encoders; encoder < direct->encoders + direct->groups;
	     encoder++) {
		for (size_t i = 0; i < encoder->job_count; i++)
			sink_queue(parts->sink, encoder->jobs[i]);
		encoder->job_count = 0;
		model->out_of_memory |= encoder->out_of_memory;
	}
	sorter_drain(parts->streams->sorter, until, model_consume, model);
	catch_up(direct);
	writer_end_step(parts->writer, until);
}

void direct_settle(void *context)
{
	struct direct *direct = context;
	struct model *model = direct->parts.model;

	if (!model->bypass.step)
		return;
	for (uint32_t group = 0; group < direct->groups; group++) {
		const struct map_slot *slot;

		for (size_t cursor = 0;
		     (slot = map_next_slot(&direct->encoders[group].seen.by_tid, &cursor));) {
			struct task *task = model_find_task(model, (int32_t)slot->key);

			if (task && !bypass_follows(model, task)) {
				restore(direct, task);
				bypass_follow(model, task);
			}
		}
	}
	for (uint32_t group = 0; group < direct->groups; group++)
		seen_release(&direct->encoders[group].seen);
	bypass_end(model, MAX(direct->released_until, model->now));
}

static void take_step(struct direct *direct, uint64_t until)
{
	const struct direct_parts *parts = &direct->parts;

	streams_sum_served(parts->streams, until);
	if (until - direct->encoders->base > LONGEST_BYPASS)
		direct_settle(direct);
	if (!can_afford_model(direct, until) && bypass_pays(direct, until)) {
		bypass_model(direct, until);
		return;
	}
	direct_settle(direct);
	direct->allowance -= MIN(direct->allowance, direct->records);
	streams_feed(parts->streams, parts->model, until);
}

void direct_release(void *context, uint64_t until)
{
	struct direct *direct = context;

	do {
		uint64_t end = measure_step(direct, until);

		take_step(direct, end);
		direct->released_until = end;
	} while (direct->released_until < until);
}

struct direct *direct_new(struct direct_parts parts, uint64_t time)
{
	struct direct *direct = aligned_alloc(_Alignof(struct direct), sizeof(*direct));

	if (!direct)
		return NULL;
	*direct = (struct direct){ .parts = parts,
				   .steps = calloc(parts.streams->count, sizeof(struct cpu_step)),
				   .groups = parts.streams->groups.count,
				   .released_until = time,
				   .allowance = ALLOWANCE };

	bool is_whole = direct->steps;

	/* The last group writes into the open chunk, so that CPUs stay in order and one group makes one
	 * packet. */
	for (uint32_t group = 0; group < direct->groups; group++)
		is_whole &= encoder_init(&direct->encoders[group], parts.model, parts.streams, parts.sink,
					 group + 1 < direct->groups ? NULL : writer_packets(parts.writer));
	if (is_whole)
		return direct;
	direct_free(direct);
	return NULL;
}

uint64_t direct_events(const struct direct *direct)
{
	return direct->events;
}

void direct_free(struct direct *direct)
{
	if (!direct)
		return;
	for (uint32_t group = 0; group < direct->groups; group++)
		encoder_release(&direct->encoders[group]);
	for (uint32_t cpu = 0; direct->steps && cpu < direct->parts.streams->count; cpu++)
		free(direct->steps[cpu].stops);
	free(direct->steps);
	free(direct);
}
