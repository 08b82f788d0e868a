#include "export/merge.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/error.h"
#include "event/sorter.h"

/* Overlapping parts are read a step at a time, and the step adapts so that few events wait. */
#define SHORTEST_STEP NS_PER_MS
#define LONGEST_STEP NS_PER_S

enum {
	EVENTS_PER_STEP = 1 << 16
};

struct source {
	struct merge *merge;
	const struct plan_part *part;
	uint64_t end;
	size_t lane; /* Its index among the open sources. */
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
	for (const struct plan_part *part = request->parts; part < request->parts + request->count; part++) {
		uint64_t start = part->info.start + part->shift;
		uint64_t end = MIN(part->info.end + part->shift, request->last);

		if (start > MIN(end, request->window.to) || end < request->window.from)
			continue;
		merge->sources[merge->count++] =
			(struct source){ .merge = merge,
					 .part = part,
					 .end = end,
					 .input = { .features = part->info.machine.features,
						    .start = start } };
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

static int open_next(struct merge *merge, struct schedscope_error *err)
{
	struct source *source = &merge->sources[merge->opened++];
	struct reader_options options = merge->request.options;

	options.machine = source->part->index_in_file;
	options.shift = source->part->shift;

	int rc = plan_open_input(source->part->input, merge->request.model, options, &source->reader, err);

	if (rc < 0)
		return rc;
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
	for (size_t i = 0; i < count; i++)
		overlap_take(&source->merge->overlap, &source->input, events[i]);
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

/* A ticket's tid is the lane of a source, and stands for the next event in its queue. */
static void take_tickets(void *context, const struct event *const *tickets, size_t count)
{
	struct merge *merge = context;

	for (size_t i = 0; i < count; i++) {
		struct source *source = merge->open[tickets[i]->tid];

		overlap_take(&merge->overlap, &source->input, &source->queue[source->taken++]);
	}
}

static int read_step(struct merge *merge, uint64_t time, struct schedscope_error *err)
{
	struct model *model = merge->request.model;
	size_t queued = 0;
	int rc = 0;

	for (size_t i = 0; i < merge->open_count && rc >= 0; i++) {
		struct source *source = merge->open[i];

		source->lane = i;
		source->queued = source->taken = 0;
		model->diversion.consume = merge->count == 1	    ? NULL
					   : merge->open_count == 1 ? take_at_once
								    : enqueue;
		model->diversion.context = source;
		rc = reader_run_until(source->reader, time, err);
		queued += source->queued;
	}
	model->diversion.consume = NULL;
	sorter_drain(&merge->sorter, UINT64_MAX, take_tickets, merge);
	merge->step = queued > EVENTS_PER_STEP ? MAX(merge->step / 2, SHORTEST_STEP)
					       : MIN(merge->step * 2, LONGEST_STEP);
	merge->now = time;
	return rc >= 0 && merge->sorter.out_of_memory ? error_no_memory(err) : MIN(rc, 0);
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
	struct overlap_input *best = merge->overlap.scheduler;
	size_t kept = 0;

	for (size_t i = 0; i < merge->open_count; i++) {
		struct source *source = merge->open[i];

		if (source->end > merge->now) {
			merge->open[kept++] = source;
			continue;
		}
		overlap_end(&merge->overlap, &source->input, merge->now);
		best = best == &source->input ? NULL : best;
		source_release(source);
	}
	merge->open_count = kept;
	for (size_t i = 0; i < kept; i++)
		if (overlap_is_better(&merge->open[i]->input, best))
			best = &merge->open[i]->input;
	overlap_use_scheduler(&merge->overlap, best, merge->now);
}

/* A step ends wherever a part begins or ends. */
static uint64_t end_of_step(const struct merge *merge, uint64_t time)
{
	if (merge->opened < merge->count)
		time = MIN(time, merge->sources[merge->opened].input.start);
	if (merge->open_count > 1)
		time = MIN(time, merge->now + merge->step);
	for (size_t i = 0; i < merge->open_count; i++)
		time = MIN(time, merge->open[i]->end);
	return time;
}

int merge_run_until(struct merge *merge, uint64_t time, struct schedscope_error *err)
{
	int rc = 0;

	while (rc == 0 && (merge->now < time || !merge->opened)) {
		close_ended(merge);

		uint64_t until = end_of_step(merge, time);

		while (rc == 0 && merge->opened < merge->count &&
		       merge->sources[merge->opened].input.start <= until)
			rc = open_next(merge, err);
		if (rc == 0)
			rc = read_step(merge, until, err);
	}
	return rc;
}

void merge_free(struct merge *merge)
{
	for (size_t i = 0; i < merge->opened; i++)
		source_release(&merge->sources[i]);
	overlap_release(&merge->overlap);
	sorter_release(&merge->sorter);
	free(merge->open);
	free(merge);
}
