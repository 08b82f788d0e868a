#include "analysis/sleeps.h"

enum {
	SPANS_KEPT = 1 << 18,
	SLICES_KEPT = 1 << 19,
	SMALLEST_CONVOY = 3
};

struct sleeps_row {
	struct thread_row thread;
	struct wait_path path;
	uint16_t last_cpu;
	uint64_t born;		 /* 0 for a thread that is older than the trace. */
	uint64_t last_kept_span; /* A span's number is one more than its index; 0 is none. */
};

/* A span, kept for the chains that may lead through it. */
struct kept_span {
	struct wait wait;	  /* Only a wait for a CPU uses more than its times and its CPU. */
	uint64_t previous;	  /* The number of the same thread's span before this. */
	struct sleeps_row *waker; /* Is set for a sleep that a thread ended. */
	uint32_t lock;
	int16_t prio;
	uint8_t state;
};

/* The time in which a chain was waiting for one of its threads. */
struct interval {
	struct sleeps_row *row;
	uint64_t from;
	uint64_t to;
};

static const struct kept_span *kept_span_at(const struct sleeps *sleeps, uint64_t number)
{
	return number > RING_FIRST(&sleeps->kept_spans) ? RING_AT(&sleeps->kept_spans, number - 1) : NULL;
}

/* Walks back through the thread's spans in the interval. `after` is the last result, or NULL at first. */
static const struct kept_span *earlier_in(const struct sleeps *sleeps, struct interval interval,
					  const struct kept_span *after)
{
	const struct kept_span *kept_span =
		kept_span_at(sleeps, after ? after->previous : interval.row->last_kept_span);

	while (kept_span && kept_span->wait.start >= interval.to)
		kept_span = kept_span_at(sleeps, kept_span->previous);
	return kept_span && kept_span->wait.end > interval.from ? kept_span : NULL;
}

/* Returns whether a span of the thread that reached into the interval may have left the ring. */
static bool is_partly_forgotten(const struct sleeps *sleeps, struct interval interval)
{
	const struct task *task = interval.row->thread.task;
	uint64_t number = interval.row->last_kept_span, known_from = task ? task->since : UINT64_MAX;

	for (const struct kept_span *kept_span;
	     known_from > interval.from && (kept_span = kept_span_at(sleeps, number));
	     number = kept_span->previous)
		known_from = kept_span->wait.start;
	return number && known_from > interval.from;
}

static uint64_t overlap(struct interval interval, uint64_t start, uint64_t end)
{
	return MAX(MIN(end, interval.to), MAX(start, interval.from)) - MAX(start, interval.from);
}

/* Fills in what a thread did in its interval. Returns the sleep that leads further back, if one does. */
static const struct kept_span *examine(const struct sleeps *sleeps, struct interval interval, uint32_t lock,
				       struct link *link)
{
	const struct task *task = interval.row->thread.task;
	const struct kept_span *lead = NULL;
	uint64_t lead_ns = 0, longest_wait = 0;

	*link = (struct link){ .who = task ? identity_of(task) : interval.row->thread.who,
			       .prio = PRIO_DEFAULT };
	if (task) {
		link->prio = task->prio;
		link->cpu = task->cpu;
		if (task->state == STATE_RUNNING)
			link->ns[STATE_RUNNING] = overlap(interval, task->since, interval.to);
	}
	for (const struct kept_span *kept_span = NULL;
	     (kept_span = earlier_in(sleeps, interval, kept_span));) {
		uint64_t ns = overlap(interval, kept_span->wait.start, kept_span->wait.end);

		link->ns[kept_span->state] += ns;
		if (kept_span->state == STATE_RUNNABLE && ns > longest_wait) {
			longest_wait = ns;
			link->prio = kept_span->prio;
			link->cpu = kept_span->wait.cpu;
		}
		if (kept_span->waker && ns > lead_ns) {
			lead = kept_span;
			lead_ns = ns;
		}
	}
	link->ns[STATE_UNKNOWN] +=
		interval.to - interval.from - MIN(link_own_ns(link), interval.to - interval.from);
	link->on_same_lock = lead && lock && lead->lock == lock;
	if (!lead || (!link->on_same_lock && lead_ns <= (interval.to - interval.from) / 2))
		return NULL;
	link->ns[lead->state] -= lead_ns;
	return lead;
}

/*
 * In a priority inversion, a thread of lower priority kept the sleeper waiting, and was itself kept from its
 * CPU by one that the sleeper would not have had to wait for.
 */
static bool is_inversion(const struct stall *stall, const struct link *late)
{
	return late->prio > stall->prio && late->ns[STATE_RUNNABLE] > stall->duration / 2 &&
	       stall->occupant_count && stall->occupants[0].prio >= stall->prio &&
	       stall->occupants[0].prio <= late->prio && stall->occupants[0].ns > stall->duration / 4;
}

/* Finds who kept the late thread from a CPU, in the interval in which the chain waited for it. */
static void blame_late_thread(struct sleeps *sleeps, struct interval late, struct stall *stall)
{
	blamer_clear(&sleeps->blamer);
	for (const struct kept_span *kept_span = NULL; (kept_span = earlier_in(sleeps, late, kept_span));)
		if (kept_span->state == STATE_RUNNABLE)
			blamer_add_wait(&sleeps->blamer, &kept_span->wait, late.from, late.to);
	blamer_sort_occupants(&sleeps->blamer);
	stall->occupants = sleeps->blamer.occupants;
	stall->occupant_count = sleeps->blamer.occupant_count;
	stall->chain->late_cause = cause_largest(sleeps->blamer.breakdown);
}

static void follow_wakers(struct sleeps *sleeps, const struct kept_span *sleep, struct stall *stall)
{
	struct interval interval = { sleep->waker, sleep->wait.start, sleep->wait.end }, late = interval;
	struct chain *chain = stall->chain;

	chain->convoy = sleep->lock != 0;
	while (chain->length < CHAIN_LIMIT) {
		interval.from = MIN(MAX(interval.from, interval.row->born), interval.to);

		struct link *link = &chain->links[chain->length++];
		const struct kept_span *lead = examine(sleeps, interval, sleep->lock, link);

		chain->convoy += link->on_same_lock;
		chain->is_cut = lead;
		chain->lacks_states |= link->ns[STATE_UNKNOWN] && is_partly_forgotten(sleeps, interval);
		if (link_own_ns(link) >= link_own_ns(&chain->links[chain->late])) {
			chain->late = chain->length - 1;
			late = interval;
		}
		if (!lead)
			break;
		interval = (struct interval){ lead->waker, MAX(interval.from, lead->wait.start),
					      MIN(interval.to, lead->wait.end) };
	}

	chain->late_until = late.to;
	blame_late_thread(sleeps, late, stall);
	if (is_inversion(stall, &chain->links[chain->late]))
		chain->pattern = PATTERN_PRIORITY_INVERSION;
	else if (chain->convoy >= SMALLEST_CONVOY)
		chain->pattern = PATTERN_LOCK_CONVOY;
}

static enum cause cause_of_sleep(const struct scope *scope, const struct state_span *span,
				 const struct kept_span *sleep)
{
	const struct wakeup *wakeup = span->wakeup;

	if (span->task->io_wait)
		return CAUSE_IO;
	if (sleep->waker)
		return sleep->lock ? CAUSE_LOCK : CAUSE_THREAD;
	if (wakeup->context & WAKE_TIMER)
		return CAUSE_TIMER;
	/* An idle CPU also fires sched_wakeup for a waker on another. */
	if (scope_has(scope, FEATURE_LATE_WAKEUPS) && wakeup->context & WAKE_UNKNOWN)
		return CAUSE_UNKNOWN;
	/* The idle task wakes a thread only from an interrupt. */
	return wakeup->context & WAKE_ANY_IRQ || wakeup->waker == 0 ? CAUSE_INTERRUPT : CAUSE_UNKNOWN;
}

struct sleep_tally *sleeps_tally(struct sleeps *sleeps, const struct stall *stall)
{
	struct string_pool *names = &sleeps->threads.scope->model->strings;
	const struct chain *chain = stall->chain;
	uint64_t sleeper = string_pool_intern(names, stall->who.comm.text, COMM_SIZE);
	uint64_t late =
		chain ? string_pool_intern(names, chain->links[chain->late].who.comm.text, COMM_SIZE) : 0;
	uint64_t kind = (uint64_t)(chain ? chain->pattern : PATTERN_NONE) * CAUSE_COUNT +
			cause_largest(stall->breakdown);

	return map_get_or_add(&sleeps->tallies, sleeper << 36 ^ late << 8 ^ kind, sizeof(struct sleep_tally));
}

static void explain(struct sleeps *sleeps, const struct state_span *span, const struct kept_span *sleep)
{
	struct scope *scope = sleeps->threads.scope;
	enum cause cause = cause_of_sleep(scope, span, sleep);
	struct chain chain = { 0 };
	struct stall stall = {
		.who = identity_of(span->task),
		.prio = span->task->prio,
		.cpu = span->task->cpu,
		.start = span->start,
		.duration = span->end - span->start,
		.chain = sleep->waker ? &chain : NULL,
	};

	stall_note_section(&stall, span->task);
	if (!scope_includes(scope, &stall.who))
		return;
	if (cause == CAUSE_TIMER && !sleeps->options.list_timers) {
		sleeps->unlisted_timers++;
		return;
	}
	sleeps->unknown_context += cause == CAUSE_UNKNOWN && span->wakeup->context & WAKE_UNKNOWN;
	stall.breakdown[cause] = stall.duration;
	activities_sum_thread(&sleeps->blamer.activities, stall.who.tid, stall.duration, &stall.activities);
	if (sleep->waker)
		follow_wakers(sleeps, sleep, &stall);

	struct sleep_tally *tally = sleeps_tally(sleeps, &stall);

	scope->model->out_of_memory |= !tally || !stalls_offer(&sleeps->stalls, &stall);
	if (tally) {
		tally->count++;
		tally->ns += stall.duration;
	}
}

/* A wakeup from an interrupt is never the doing of the thread that it interrupted. */
static struct sleeps_row *waker_of(struct sleeps *sleeps, const struct state_span *span)
{
	if (!span->wakeup || span->wakeup->context & (WAKE_ANY_IRQ | WAKE_UNKNOWN) ||
	    span->state == STATE_UNKNOWN)
		return NULL;

	struct task *task = model_find_task(sleeps->threads.scope->model, span->wakeup->waker);

	return task ? thread_table_get(&sleeps->threads, task) : NULL;
}

/* Spans from before the window are kept too, since a chain can reach back to them. */
static void on_span(void *context, const struct state_span *span)
{
	struct sleeps *sleeps = context;
	bool in_window = losses_screen_span(&sleeps->losses, sleeps->threads.scope, span);
	struct sleeps_row *row =
		span->task->kind == TASK_THREAD ? thread_table_get(&sleeps->threads, span->task) : NULL;

	activities_note_span(&sleeps->blamer.activities, span);
	if (!row)
		return;

	struct kept_span *kept_span = RING_PUSH(&sleeps->kept_spans);

	*kept_span = (struct kept_span){
		.wait = wait_from_span(sleeps->threads.scope, span, &row->path, row->last_cpu),
		.previous = row->last_kept_span,
		.waker = waker_of(sleeps, span),
		.lock = span->task->lock,
		.prio = span->task->prio,
		.state = (uint8_t)span->state,
	};
	row->last_kept_span = sleeps->kept_spans.count;
	if (span->state == STATE_RUNNING)
		row->last_cpu = span->task->cpu;
	if (in_window && span->wakeup && span->state != STATE_UNKNOWN && span->end > span->start &&
	    span->end - span->start >= sleeps->options.shortest)
		explain(sleeps, span, kept_span);
}

static void on_event(void *context, const struct event *event, struct task *task)
{
	struct sleeps *sleeps = context;
	struct sleeps_row *row;

	losses_note_event(&sleeps->losses, sleeps->threads.scope, event);
	blamer_note_event(&sleeps->blamer, event, task);
	stack_log_note(&sleeps->stack_log, event, task);
	if (event->kind == EVENT_FREE)
		thread_table_retire(&sleeps->threads, task);
	else if (event->kind == EVENT_NEW_TASK && (row = thread_table_get(&sleeps->threads, task)))
		row->born = task->since;
	else if (event_affects_path(event, task) && (row = thread_table_get(&sleeps->threads, task)))
		wait_path_note_event(&row->path, sleeps->threads.scope, event, task);
}

void sleeps_begin(struct sleeps *sleeps, struct scope *scope, struct sleeps_options options)
{
	sleeps->options = options;
	thread_table_init(&sleeps->threads, scope, sizeof(struct sleeps_row), NULL);
	blamer_init(&sleeps->blamer, scope, true);
	sleeps->stack_log =
		(struct stack_log){ .model = scope->model, .stalls = &sleeps->stalls, .are_sleeps = true };
	sleeps->stalls.limit = options.stall_limit;
	if (!RING_RESERVE(&sleeps->kept_spans, SPANS_KEPT)) {
		scope->model->out_of_memory = true;
		return;
	}
	model_observe(scope->model, &(struct observer){ .on_span = on_span,
							.on_event = on_event,
							.context = sleeps,
							.slices_kept = blamer_slices_per_cpu(
								scope->machine->cpus, SLICES_KEPT) });
}

void sleeps_finish(struct sleeps *sleeps)
{
	thread_table_finish(&sleeps->threads, true);
	stack_log_attach(&sleeps->stack_log);
	stalls_sort(&sleeps->stalls);
}

void sleeps_release(struct sleeps *sleeps)
{
	thread_table_release(&sleeps->threads);
	blamer_release(&sleeps->blamer);
	stalls_release(&sleeps->stalls);
	stack_log_release(&sleeps->stack_log);
	map_release(&sleeps->tallies, free);
	free(sleeps->kept_spans.items);
}
