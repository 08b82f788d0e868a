#include "export/merge.h"

#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/error.h"
#include "event/sorter.h"

/* Overlapping parts are read a step at a time, and the step adapts so that few events wait. */
#define SHORTEST_STEP NS_PER_MS
#define LONGEST_STEP NS_PER_S
#define UNKNOWN_END ((uint64_t)INT64_MAX)

enum {
	EVENTS_PER_STEP = 1 << 16
};

struct source {
	struct merge *merge;
	struct plan_part *part;
	uint64_t end; /* That of an open-ended part is `last`, until reading shows an earlier one. */
	size_t lane;  /* Its index among the open sources. */
	struct reader *reader;
	struct overlap_input input;
	/* Holds this step's events. An event cannot name its source, so the sorter orders tickets. */
	struct event *queue;
	size_t queued;
	size_t taken;
	size_t capacity;
	uint64_t latest;
};

struct merge {
	struct merge_request request;
	struct overlap overlap;
	struct sorter sorter;
	uint64_t now;
	uint64_t end;
	uint64_t step;
	struct mark *marks;
	size_t mark_count;
	size_t mark_capacity;
	struct source **open; /* In the order of their starts, like the sources. */
	size_t open_count;
	size_t opened;
	size_t count;
	struct source sources[];
};

struct merge *merge_new(const struct merge_request *request)
{
	SCOPED(free) struct merge *merge = calloc(1, sizeof(*merge) + request->count * sizeof(struct source));

	if (!merge || !(merge->open = calloc(request->count, sizeof(struct source *))))
		return NULL;
	merge->request = *request;
	merge->overlap = (struct overlap){ .model = request->model, .counts = request->counts };
	merge->step = SHORTEST_STEP;
	for (struct plan_part *part = request->parts; part < request->parts + request->count; part++) {
		uint64_t start = part->info.start + part->shift;
		uint64_t end =
			MIN(part->is_open_ended ? UNKNOWN_END : part->info.end + part->shift, request->last);

		if (start > MIN(end, request->window.to) || end < request->window.from)
			continue;
		merge->sources[merge->count++] =
			(struct source){ .merge = merge,
					 .part = part,
					 .end = end,
					 .input = { .features = part->info.machine.features,
						    .start = start,
						    .recorder_pid = part->info.machine.recorder_pid } };
		merge->end = MAX(merge->end, end);
	}
	return MOVE(merge);
}

bool merge_bounds(const struct merge *merge, struct window *bounds)
{
	if (merge->count)
		*bounds = (struct window){ merge->sources[0].input.start, merge->end };
	return merge->count;
}

/* The part is used as far as it has been read. */
static int note_damage(struct source *source, const struct schedscope_error *failure,
		       struct schedscope_error *err)
{
	struct plan_part *part = source->part;

	if (!plan_may_skip(part->input, failure->code))
		return error_set(err, failure->code, "%s", failure->message);
	if (!part->is_damaged)
		feedback_say(source->merge->request.feedback, "Warning: %s. %s", failure->message,
			     source->latest ? "The rest of that file is skipped." : "That file is skipped.");
	source->end = MIN(source->end, MAX(source->latest, source->input.start));
	part->info.end = source->end - part->shift;
	part->is_open_ended = false;
	part->is_damaged = true;
	return 0;
}

static int open_next(struct merge *merge, struct schedscope_error *err)
{
	struct source *source = &merge->sources[merge->opened++];
	struct reader_options options = merge->request.options;

	options.machine = source->part->index_in_file;
	options.shift = source->part->shift;
	options.vetting = source->part->info.vetting;

	struct schedscope_error failure;

	if (plan_open_input(source->part->input, merge->request.model, options, &source->reader, &failure) <
	    0)
		return note_damage(source, &failure, err);
	reader_set_window(source->reader, merge->request.window);
	merge->open[merge->open_count++] = source;
	overlap_begin(&merge->overlap, &source->input);
	return 0;
}

/* The events of a source that is open alone need no sorting. */
static void take_at_once(void *context, const struct event *const *events, size_t count)
{
	struct source *source = context;
	struct model *model = source->merge->request.model;

	model->diversion.consume = NULL;
	overlap_take_all(&source->merge->overlap, &source->input, events, count);
	if (count)
		source->latest = MAX(source->latest, events[count - 1]->time);
	model->diversion.consume = take_at_once;
}

/* An event that is dated back keeps its place in its own trace. */
static void enqueue(void *context, const struct event *const *events, size_t count)
{
	struct source *source = context;
	struct merge *merge = source->merge;

	for (size_t i = 0; i < count; i++) {
		if (!ARRAY_RESERVE(source->queue, source->capacity, source->queued + 1)) {
			merge->request.model->out_of_memory = true;
			event_release(events[i]);
			continue;
		}
		source->queue[source->queued++] = *events[i];
		source->latest = MAX(source->latest, events[i]->time);
		sorter_push(&merge->sorter, source->lane,
			    &(struct event){ .time = source->latest, .tid = (int32_t)source->lane });
	}
}

/* Ends the source's part in the model. Its scheduler events give way to the best of those that go on. */
static void end_source(struct merge *merge, struct source *source, uint64_t time)
{
	struct overlap_input *best =
		merge->overlap.scheduler == &source->input ? NULL : merge->overlap.scheduler;

	overlap_end(&merge->overlap, &source->input, time);
	for (size_t i = 0; i < merge->open_count; i++)
		if (merge->open[i]->end > time && overlap_is_better(&merge->open[i]->input, best))
			best = &merge->open[i]->input;
	if (best || !merge->overlap.scheduler || merge->overlap.scheduler->has_ended)
		overlap_use_scheduler(&merge->overlap, best, time);
}

/* A ticket's tid is the lane of a source. It stands for the next event in its queue, or else for its end. */
static void take_tickets(void *context, const struct event *const *tickets, size_t count)
{
	struct merge *merge = context;

	for (size_t i = 0; i < count; i++) {
		struct source *source = merge->open[tickets[i]->tid];

		if (source->taken < source->queued)
			overlap_take(&merge->overlap, &source->input, &source->queue[source->taken++]);
		else if (source->end < merge->end)
			end_source(merge, source, source->end);
	}
}

static void note_progress(struct source *source, uint64_t time, bool has_ended)
{
	const struct trace_info *info = reader_info(source->reader);
	struct plan_part *part = source->part;

	if (!part->is_open_ended)
		return;
	if (has_ended)
		source->end = MAX(info->end, source->input.start);
	part->info.end = MAX(part->info.end, MIN(source->end, time) - part->shift);
	part->info.truncated = has_ended && info->truncated;
	part->info.has_switches |= info->has_switches;
	part->info.sections = MAX(part->info.sections, info->sections);
	part->info.counter_readings = MAX(part->info.counter_readings, info->counter_readings);
	part->is_open_ended = !has_ended;
}

static int read_source(struct source *source, uint64_t time, struct schedscope_error *err)
{
	struct merge *merge = source->merge;
	struct model *model = merge->request.model;
	struct schedscope_error failure;

	source->queued = source->taken = 0;
	model->diversion.consume = merge->count == 1 ? NULL : merge->open_count == 1 ? take_at_once : enqueue;
	model->diversion.context = source;

	/* The stacks of unfinished sleeps have the time of the end, and can follow a watermark that has it
	 * too. */
	const struct plan_part *part = source->part;
	bool is_to_end = !part->is_open_ended && !part->is_damaged && time >= part->info.end + part->shift;
	int rc = reader_run_until(source->reader, is_to_end ? UINT64_MAX : time, &failure);

	model->diversion.consume = NULL;
	if (rc >= 0) {
		note_progress(source, time, rc);
		return 0;
	}
	source->latest = MAX(source->latest, MAX(merge->now, merge->count == 1 ? model->now : 0));
	return note_damage(source, &failure, err);
}

static void find_end(struct merge *merge)
{
	merge->end = 0;
	for (size_t i = 0; i < merge->count; i++)
		merge->end = MAX(merge->end, merge->sources[i].end);
}

static int read_step(struct merge *merge, uint64_t time, struct schedscope_error *err)
{
	size_t queued = 0;
	int rc = 0;

	for (size_t i = 0; i < merge->open_count && rc == 0; i++) {
		struct source *source = merge->open[i];

		source->lane = i;
		rc = read_source(source, time, err);
		queued += source->queued;
		if (rc == 0 && source->end < time) {
			sorter_push(&merge->sorter, i,
				    &(struct event){ .time = MAX(source->latest, source->end) + 1,
						     .tid = (int32_t)i });
			find_end(merge);
		}
	}
	sorter_drain(&merge->sorter, UINT64_MAX, take_tickets, merge);
	merge->step = queued > EVENTS_PER_STEP ? MAX(merge->step / 2, SHORTEST_STEP)
					       : MIN(merge->step * 2, LONGEST_STEP);
	merge->now = time;
	return rc == 0 && merge->sorter.out_of_memory ? error_no_memory(err) : rc;
}

static void keep_marks(struct merge *merge, const struct source *source)
{
	size_t count = 0;
	const struct mark *marks = reader_marks(source->reader, &count);

	if (!ARRAY_RESERVE(merge->marks, merge->mark_capacity, merge->mark_count + count))
		merge->request.model->out_of_memory = true;
	else
		for (size_t i = 0; i < count; i++)
			merge->marks[merge->mark_count++] = marks[i];
}

static void source_release(struct source *source)
{
	while (source->taken < source->queued)
		event_release(&source->queue[source->taken++]);
	free(MOVE(source->queue));
	reader_close(MOVE(source->reader));
	overlap_input_release(&source->input);
}

static void close_ended(struct merge *merge)
{
	struct overlap_input *best;
	size_t kept = 0;

	for (size_t i = 0; i < merge->open_count; i++)
		if (merge->open[i]->end <= merge->now && !merge->open[i]->input.has_ended)
			end_source(merge, merge->open[i], merge->now);
	best = merge->overlap.scheduler;
	for (size_t i = 0; i < merge->open_count; i++) {
		struct source *source = merge->open[i];

		if (source->input.has_ended) {
			keep_marks(merge, source);
			source_release(source);
			continue;
		}
		merge->open[kept++] = source;
		best = overlap_is_better(&source->input, best) ? &source->input : best;
	}
	merge->open_count = kept;
	overlap_use_scheduler(&merge->overlap, best, merge->now);
}

/* A step ends wherever a part begins or ends, and just before one begins, so that little is queued. */
static uint64_t end_of_step(const struct merge *merge, uint64_t time)
{
	if (merge->opened < merge->count) {
		uint64_t start = merge->sources[merge->opened].input.start;

		time = MIN(time, merge->open_count && start > merge->now + 1 ? start - 1 : start);
	}
	if (merge->open_count > 1)
		time = MIN(time, merge->now + merge->step);
	for (size_t i = 0; i < merge->open_count; i++)
		time = MIN(time, merge->open[i]->end);
	return time;
}

int merge_run_until(struct merge *merge, uint64_t time, struct schedscope_error *err)
{
	int rc = 0;

	while (rc == 0 && (merge->now < MIN(time, merge->end) || !merge->opened)) {
		close_ended(merge);

		uint64_t until = end_of_step(merge, time);

		while (rc == 0 && merge->opened < merge->count &&
		       merge->sources[merge->opened].input.start <= until)
			rc = open_next(merge, err);
		if (rc == 0)
			rc = read_step(merge, until, err);
		if (!merge->open_count)
			find_end(merge);
	}
	return rc;
}

uint64_t merge_end(const struct merge *merge)
{
	return merge->end;
}

static int compare_marks(const void *left, const void *right)
{
	const struct mark *a = left, *b = right;

	return a->start != b->start ? COMPARE(a->start, b->start) : strcmp(a->text, b->text);
}

const struct mark *merge_marks(struct merge *merge, size_t *count)
{
	for (size_t i = 0; i < merge->open_count; i++)
		keep_marks(merge, merge->open[i]);
	if (merge->mark_count)
		qsort(merge->marks, merge->mark_count, sizeof(*merge->marks), compare_marks);
	*count = 0;
	for (size_t i = 0; i < merge->mark_count; i++)
		if (!*count || compare_marks(&merge->marks[*count - 1], &merge->marks[i]) != 0)
			merge->marks[(*count)++] = merge->marks[i];
	return merge->marks;
}

void merge_free(struct merge *merge)
{
	free(merge->marks);
	for (size_t i = 0; i < merge->opened; i++)
		source_release(&merge->sources[i]);
	overlap_release(&merge->overlap);
	sorter_release(&merge->sorter);
	free(merge->open);
	free(merge);
}
