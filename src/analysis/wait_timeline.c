#include "analysis/wait_timeline.h"

#include "base/array.h"
#include "base/clock.h"

#define LEAST_MARGIN (20 * NS_PER_US)

enum {
	MARGIN_PART = 8,
	/* A CPU gets a lane if at least this part of the wait was spent queued on it. */
	LEAST_CPU_PART = 100,
	/* In a lane with more spans than this, neighbours that are too short to see become one. */
	LANE_SPANS = 600,
	/* The search for those that a thread waited for ends after so many spans. */
	MOST_STEPS = 1 << 15,
	DEEPEST_CHAIN = 16
};

/* A thread or a CPU that the wait led to. */
struct lead {
	uint32_t number; /* A row of the index, or a CPU. */
	uint32_t depth;
	uint64_t ns;
};

struct builder {
	const struct waits *waits;
	const struct thread_index *index;
	struct wait_timeline *timeline;
	struct map threads; /* These two hold leads. */
	struct map cpus;
	uint32_t rows[TIMELINE_THREADS]; /* By lane. */
	size_t thread_lanes;
	uint64_t steps;
};

/* Returns the next earlier span that overlaps the window, and moves *number on; NULL after the last. */
static const struct kept_span *earlier_in(const span_store *spans, struct window window, uint64_t *number)
{
	for (const struct kept_span *span;
	     (span = span_store_at(spans, *number)) && span->end > window.from;) {
		uint64_t skipped_to = span_store_back(*number, span->skip);
		const struct kept_span *before = span_store_at(spans, skipped_to);

		*number = before && before->end >= window.to ? skipped_to
							     : span_store_back(*number, span->previous);
		if (span->start < window.to)
			return span;
	}
	return NULL;
}

static void add_lead(struct builder *builder, struct map *leads, struct lead more)
{
	struct lead *lead = map_get_or_add(leads, more.number, sizeof(*lead));

	if (lead)
		*lead = (struct lead){ more.number, lead->ns ? MIN(lead->depth, more.depth) : more.depth,
				       lead->ns + MAX(more.ns, 1) };
	builder->waits->scope->model->out_of_memory |= !lead;
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth is limited by DEEPEST_CHAIN. */
static void find_leads(struct builder *builder, uint64_t number, struct window window, uint32_t depth)
{
	const struct kept_span *span;

	while (builder->steps++ < MOST_STEPS &&
	       (span = earlier_in(&builder->waits->spans, window, &number))) {
		struct window part = { MAX(span->start, window.from), MIN(span->end, window.to) };
		uint64_t ns = part.to - MIN(part.from, part.to);

		if (span->flags & KEPT_QUEUED)
			add_lead(builder, &builder->cpus, (struct lead){ span->cpu, 0, ns });
		if (!(span->flags & KEPT_FOLLOWED) || span->waker.row >= builder->index->count)
			continue;
		if (span->waker.row != builder->rows[0])
			add_lead(builder, &builder->threads, (struct lead){ span->waker.row, depth, ns });
		if (depth < DEEPEST_CHAIN)
			find_leads(builder, span->waker.last_span, part, depth + 1);
	}
}

/* The other threads of a full pool take the place of wakers. */
static void find_siblings(struct builder *builder, const struct identity *who)
{
	for (uint32_t row = 0; row < builder->index->count; row++) {
		const struct identity *other = &builder->index->items[row].who;

		if (row != builder->rows[0] && other->pid == who->pid &&
		    strcmp(other->comm.text, who->comm.text) == 0)
			add_lead(builder, &builder->threads, (struct lead){ row, 0, 1 });
	}
}

/* Moves the largest leads out of the map, and orders them along the chain. Returns their number. */
static size_t take_largest(struct map *leads, struct lead *out, size_t limit)
{
	size_t count = 0;

	for (; count < limit && leads->count; count++) {
		struct lead *largest = NULL, *lead;
		size_t place = count;

		MAP_FOR_EACH(leads, lead)
			largest = largest && largest->ns >= lead->ns ? largest : lead;
		if (!largest)
			break;
		for (; place && out[place - 1].depth > largest->depth; place--)
			out[place] = out[place - 1];
		out[place] = *largest;
		map_remove(leads, largest->number);
		free(largest);
	}
	return count;
}

/* Takes spans from the latest back. A span of less than `grain` joins a neighbour that is as short. */
static void add_span(struct builder *builder, struct timeline_lane *lane, struct timeline_span span,
		     bool is_running, uint64_t grain)
{
	struct timeline_span *later = lane->count ? &lane->spans[lane->count - 1] : NULL;
	struct window whole = builder->timeline->whole;

	span.start = MAX(span.start, whole.from);
	if (span.end > whole.to)
		span.waker = TIMELINE_NO_LANE;
	span.end = MIN(span.end, whole.to);
	if (span.start >= span.end)
		return;
	span.count = 1;
	span.running_ns = is_running ? span.end - span.start : 0;
	if (later && later->end - later->start < grain && span.end - span.start < grain &&
	    span.end + grain > later->start)
		*later = (struct timeline_span){ span.start, later->end, later->running_ns + span.running_ns,
						 later->count + 1, .waker = TIMELINE_NO_LANE };
	else if (ARRAY_RESERVE(lane->spans, lane->capacity, lane->count + 1) && lane->spans)
		lane->spans[lane->count++] = span;
	else
		builder->waits->scope->model->out_of_memory = true;
}

static int8_t lane_of_waker(const struct builder *builder, const struct kept_span *span)
{
	for (size_t lane = 0; span->flags & KEPT_FOLLOWED && lane < builder->thread_lanes; lane++)
		if (builder->rows[lane] == span->waker.row)
			return (int8_t)lane;
	return TIMELINE_NO_LANE;
}

static void add_kept_span(struct builder *builder, struct timeline_lane *lane, const struct kept_span *span,
			  uint64_t grain)
{
	add_span(builder, lane,
		 (struct timeline_span){ span->start, span->end,
					 .account = span->flags & KEPT_QUEUED ? 0 : span->account,
					 .cpu = span->cpu, .state = span->start ? span->state : STATE_DEAD,
					 .waker = lane_of_waker(builder, span) },
		 span->state == STATE_RUNNING, grain);
}

/* These two return false if there is no grain, and the lane needs one. */
static bool fill_thread(struct builder *builder, struct timeline_lane *lane, uint64_t grain)
{
	const struct indexed_thread *thread =
		&builder->index->items[builder->rows[lane - builder->timeline->lanes]];
	const span_store *spans = &builder->waits->spans;
	uint64_t number = thread->last_span;
	const struct kept_span *span;

	lane->who = thread->who;
	add_kept_span(builder, lane, &thread->open, grain);
	while ((span = earlier_in(spans, builder->timeline->whole, &number))) {
		if (!grain && lane->count == LANE_SPANS)
			return false;
		add_kept_span(builder, lane, span, grain);
	}
	if (number && !span_store_at(spans, number))
		lane->kept_from =
			lane->count ? lane->spans[lane->count - 1].start : builder->timeline->whole.to;
	return true;
}

static struct comm name_of_slice(const struct builder *builder, const struct sched_slice *slice)
{
	const struct indexed_thread *thread =
		thread_index_find(builder->index, slice->tid, slice->generation);
	const struct task *task = model_find_task(builder->waits->scope->model, slice->tid);

	if (thread)
		return thread->who.comm;
	return task && task_generation(task) == slice->generation ? task->comm : (struct comm){ "" };
}

static bool fill_cpu(struct builder *builder, struct timeline_lane *lane, uint64_t grain)
{
	const struct model *model = builder->waits->scope->model;
	const struct cpu_state *cpu = model_current(model, lane->cpu) ? model->cpus[lane->cpu] : NULL;
	struct window whole = builder->timeline->whole;

	if (!cpu)
		return true;

	uint64_t first = RING_FIRST(&cpu->slices), until = whole.to;
	uint64_t end = first + PARTITION_POINT(i, cpu->slices.count - first,
					       RING_AT(&cpu->slices, first + i)->start < whole.to);

	for (; end > first && until > whole.from; end--) {
		const struct sched_slice *slice = RING_AT(&cpu->slices, end - 1);

		if (!grain && lane->count == LANE_SPANS)
			return false;
		add_span(builder, lane,
			 (struct timeline_span){ slice->start, until, .waker = TIMELINE_NO_LANE,
						 .tid = slice->tid, .comm = name_of_slice(builder, slice) },
			 slice->tid && (slice->tid < TID_LOST || slice->tid >= TID_FILTERED), grain);
		until = slice->start;
	}
	lane->kept_from = first && until > whole.from ? until : 0;
	return true;
}

static void fill_lane(struct builder *builder, struct timeline_lane *lane)
{
	struct window whole = builder->timeline->whole;
	bool (*fill)(struct builder *, struct timeline_lane *, uint64_t) =
		lane->is_cpu ? fill_cpu : fill_thread;

	if (fill(builder, lane, 0))
		return;
	lane->count = 0;
	fill(builder, lane, (whole.to - whole.from) / (LANE_SPANS / 2) + 1);
}

static void choose_lanes(struct builder *builder, const struct account *account)
{
	struct wait_timeline *timeline = builder->timeline;
	enum cause cause = account->key.cause;
	uint64_t least_queued = (timeline->wait.to - timeline->wait.from) / LEAST_CPU_PART;
	struct lead leads[TIMELINE_THREADS];

	find_leads(builder, builder->index->items[builder->rows[0]].last_span, timeline->wait, 0);
	if (account->key.flags & ACCOUNT_POOL)
		find_siblings(builder, &account->worst.who);
	if (cause == CAUSE_TIMER_LATE || cause_is_wait_for_cpu(cause))
		add_lead(builder, &builder->cpus,
			 (struct lead){ (uint32_t)account->worst.address, 0, account->worst.ns });
	builder->thread_lanes = timeline->lane_count =
		1 + take_largest(&builder->threads, leads, TIMELINE_THREADS - 1);
	for (size_t lane = 1; lane < builder->thread_lanes; lane++)
		builder->rows[lane] = leads[lane - 1].number;

	size_t cpus = take_largest(&builder->cpus, leads, TIMELINE_CPUS), shown = 0;

	for (; shown < cpus && leads[shown].ns >= least_queued; shown++)
		timeline->lanes[timeline->lane_count++] =
			(struct timeline_lane){ .is_cpu = true, .cpu = (uint16_t)leads[shown].number };
	timeline->hidden_threads = builder->threads.count;
	timeline->hidden_cpus = shown == TIMELINE_CPUS ? builder->cpus.count : 0;
	map_release(&builder->threads, free);
	map_release(&builder->cpus, free);
}

/* A worst wait can be one cause's part of a longer wait, or of a slice. It is then shown with all of that. */
static struct window bounds_of_worst(const struct waits *waits, uint32_t id, uint64_t last_span)
{
	const struct account *account = account_at(&waits->accounts, id);
	const struct stalls *examples = &waits->examples;
	uint64_t start = account->worst.start, end = start + MAX(account->worst.ns, account->worst.elapsed);

	for (const struct stall *stall = examples->items; stall < examples->items + examples->count; stall++)
		if (stall->account == id && stall->start <= start && start < stall->start + stall->duration)
			return (struct window){ start, stall->start + stall->duration };

	const struct kept_span *last = earlier_in(&waits->spans, (struct window){ end - 1, end }, &last_span);

	return (struct window){ start, last && account->key.cause != CAUSE_RUNNING ? last->end : end };
}

struct wait_timeline *wait_timeline_of_worst(const struct waits *waits, const struct thread_index *index,
					     uint32_t id)
{
	const struct account *account = account_at(&waits->accounts, id);
	const struct indexed_thread *waiter =
		thread_index_find(index, account->worst.who.tid, account->worst.who.generation);
	struct wait_timeline *timeline = waiter ? calloc(1, sizeof(*timeline)) : NULL;
	struct window limits = waits->scope->window;

	waits->scope->model->out_of_memory |= waiter && !timeline;
	if (!timeline)
		return NULL;

	struct builder builder = { waits, index, timeline, .rows = { (uint32_t)(waiter - index->items) } };
	struct window wait = bounds_of_worst(waits, id, waiter->last_span);
	uint64_t margin = MAX((wait.to - wait.from) / MARGIN_PART, LEAST_MARGIN);

	limits.to = MAX(MIN(limits.to, waits->scope->model->now), wait.from);
	timeline->wait = (struct window){ wait.from, MIN(wait.to, limits.to) };
	timeline->whole = (struct window){ MAX(wait.from - MIN(margin, wait.from), limits.from),
					   MIN(wait.to + margin, limits.to) };
	choose_lanes(&builder, account);
	for (size_t lane = 0; lane < timeline->lane_count; lane++)
		fill_lane(&builder, &timeline->lanes[lane]);
	timeline->lanes[0].who = account->worst.who;
	if (timeline->lanes[0].count && timeline->lanes[0].kept_from < timeline->wait.to)
		return timeline;
	wait_timeline_free(timeline);
	return NULL;
}

void wait_timeline_free(struct wait_timeline *timeline)
{
	for (size_t lane = 0; timeline && lane < timeline->lane_count; lane++)
		free(timeline->lanes[lane].spans);
	free(timeline);
}
