#include "analysis/why.h"

#include "base/clock.h"

enum {
	SLICES_FOR_A_FILE = 1 << 20,
	SLICES_LIVE = 1 << 14
};

/* A live capture may look at one slice in each such period, which is about 0.1% of a CPU. */
#define LIVE_NS_PER_SLICE (500 * NS_PER_US)
/* It can save up this much of the time that it has not used. */
#define LIVE_SAVINGS (8 * NS_PER_S)

static bool can_afford_explanation(const struct why *why)
{
	return !why->options.live || why->spent_until < why->threads.scope->model->now + LIVE_SAVINGS;
}

static void add_to_sums(struct why *why, struct why_row *row, const struct stall *stall,
			const struct task *task)
{
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		row->breakdown[cause] += stall->breakdown[cause];
	why->threads.scope->model->out_of_memory |=
		!culprits_add(&row->culprits, stall->occupants, stall->occupant_count);
	for (size_t i = 0; i < stall->activities.count; i++)
		activity_sums_add(&row->activities, stall->activities.items[i]);
	if (stall->duration == row->worst_wait)
		row->worst_wait_khz = stall->cpu_khz;
	if (stall->idle_ns) {
		row->several_idle_cpus |= row->idle_ns && row->idle_cpu != stall->idle_cpu;
		row->idle_cpu = stall->idle_cpu;
		row->idle_ns += stall->idle_ns;
		row->affinity = task->traits.affinity;
	}
}

/* With a `sample_weight`, only a sample of the wait is looked at, and stands for that much time. */
static void explain(struct why *why, struct why_row *row, const struct state_span *span, bool is_long,
		    bool is_listed, uint64_t sample_weight)
{
	struct wait wait = wait_from_span(why->threads.scope, span, &row->path, row->last_cpu);
	struct blamer *blamer = &why->blamer;
	struct stall stall = {
		.who = identity_of(span->task),
		.prio = span->task->prio,
		.cpu = wait.cpu,
		.start = wait.start,
		.duration = wait.end - wait.start,
		.preempted = wait.preempted,
		.unfinished = span->unfinished,
		.cpu_khz = activities_cpu_khz(&blamer->activities, wait.cpu),
	};

	blamer_clear(blamer);
	if (sample_weight)
		blamer_sample_wait(blamer, &wait, sample_weight);
	else
		blamer_add_wait(blamer, &wait, wait.start, wait.end);
	if (!sample_weight)
		why->spent_until =
			MAX(why->spent_until, wait.end) + blamer->slices_visited * LIVE_NS_PER_SLICE;
	blamer->slices_visited = 0;
	stall.activities = blamer->busy_with;
	stall.occupants = blamer->occupants;
	stall.occupant_count = blamer->occupant_count;
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		stall.breakdown[cause] = blamer->breakdown[cause];

	enum cause cause = cause_largest(stall.breakdown);

	if (!why->options.live &&
	    (cause == CAUSE_CONTENTION || cause == CAUSE_REALTIME || cause == CAUSE_IRQ))
		stall.idle_ns = blamer_forbidden_idle(blamer, span->task, &wait, &stall.idle_cpu);
	if (is_long)
		add_to_sums(why, row, &stall, span->task);
	if (is_listed) {
		blamer_sort_occupants(blamer);
		stall_note_section(&stall, span->task);
		why->threads.scope->model->out_of_memory |= !stalls_offer(&why->stalls, &stall);
	}
}

/*
 * A thread gets a sample whenever a third of its waiting is unexplained, so their number grows only with the
 * logarithm of its waits. A wait that is that large by itself speaks for no other.
 */
static void sample(struct why *why, struct why_row *row, const struct state_span *span)
{
	uint64_t length = span->end - span->start, due = row->long_wait_ns / 3;

	row->is_estimate = true;
	row->unexplained_ns += length;
	if (row->unexplained_ns < due)
		return;

	uint64_t weight = length >= due ? length : row->unexplained_ns;

	row->unexplained_ns -= weight;
	explain(why, row, span, true, false, weight);
}

static void take_wait(struct why *why, struct why_row *row, const struct state_span *span)
{
	uint64_t length = span->end - span->start;
	bool is_long = length >= why->options.long_wait;
	bool is_listed = length >= why->options.shortest_stall && stalls_want(&why->stalls, length);

	row->worst_wait = MAX(row->worst_wait, length);
	if (!is_long && !is_listed)
		return;
	if (!why->options.live) {
		struct identity who = identity_of(span->task);

		if (!scope_includes(why->threads.scope, &who))
			return;
	}
	if (is_long) {
		row->cpu = row->long_waits++ && row->cpu != span->task->cpu ? -1 : span->task->cpu;
		row->long_wait_ns += length;
	}
	if (can_afford_explanation(why))
		explain(why, row, span, is_long, is_listed, 0);
	else
		sample(why, row, span);
}

/* A capture's model gets events before the trace begins. The file cannot show a wait that began then. */
static bool is_wait_in_trace(const struct why *why, const struct state_span *span)
{
	return span->state == STATE_RUNNABLE && span->start > why->threads.scope->window.from;
}

static void on_span(void *context, const struct state_span *span)
{
	struct why *why = context;
	struct why_row *row;

	if (!why->options.live)
		activities_note_span(&why->blamer.activities, span);
	if (!losses_screen_span(&why->losses, why->threads.scope, span) ||
	    (why->options.live && !is_wait_in_trace(why, span)) ||
	    !(row = thread_table_get(&why->threads, span->task)))
		return;
	if (span->state == STATE_RUNNABLE)
		take_wait(why, row, span);
	else if (span->state == STATE_RUNNING)
		row->last_cpu = span->task->cpu;
	else if (span->wakeup && span->wakeup->waker > 0 && !(span->wakeup->context & WAKE_ANY_IRQ) &&
		 span->state != STATE_UNKNOWN)
		row->worst_sleep = MAX(row->worst_sleep, span->end - span->start);
}

/* A live capture keeps the rows of only a few exited threads, so that its memory stays bounded. */
static void keep_if_most_delayed(struct why *why, struct why_row *row)
{
	for (size_t i = 0; i < WHY_EXITED_KEPT && row; i++) {
		struct why_row *kept = why->most_delayed_exited[i];

		if (!kept || row->long_wait_ns > kept->long_wait_ns) {
			why->most_delayed_exited[i] = row;
			row = kept;
		}
	}
	if (row)
		thread_table_remove(&why->threads, &row->thread);
}

static void on_event(void *context, const struct event *event, struct task *task)
{
	struct why *why = context;
	struct why_row *row;

	losses_note_event(&why->losses, why->threads.scope, event);
	blamer_note_event(&why->blamer, event, task);
	if (!why->options.live)
		stack_log_note(&why->stack_log, event, task);
	if (event->kind == EVENT_FREE) {
		row = thread_table_retire(&why->threads, task);
		if (why->options.live)
			keep_if_most_delayed(why, row);
	} else if (event_affects_path(event, task) && (row = thread_table_get(&why->threads, task))) {
		wait_path_note_event(&row->path, why->threads.scope, event, task);
	}
}

static void release_row(void *row)
{
	culprits_release(&((struct why_row *)row)->culprits);
}

/* With thousands of runnable threads every switch ends a long wait, and each row is a cache miss. */
static void prefetch(void *context, struct task *const *tasks, size_t count)
{
	const struct why *why = context;

	for (size_t i = 0; i < count; i++)
		if (tasks[i])
			__builtin_prefetch(SLOT_OF(tasks[i], why->threads.row_of_task));
	for (size_t i = 0; i < count; i++) {
		const struct why_row *row =
			tasks[i] ? (void *)*SLOT_OF(tasks[i], why->threads.row_of_task) : NULL;

		if (row) {
			__builtin_prefetch(&row->long_waits, 1);
			__builtin_prefetch(&row->is_estimate, 1);
		}
	}
}

void why_begin(struct why *why, struct scope *scope, struct why_options options)
{
	why->options = options;
	thread_table_init(&why->threads, scope, sizeof(struct why_row), release_row);
	blamer_init(&why->blamer, scope, !options.live);
	why->stack_log = (struct stack_log){ .model = scope->model, .stalls = &why->stalls };
	why->stalls.limit = options.stall_limit;
	model_observe(scope->model,
		      &(struct observer){ .on_span = on_span,
					  .on_event = on_event,
					  .context = why,
					  .prefetch = prefetch,
					  .shortest_span = options.live ? options.long_wait : 0,
					  .slices_kept = blamer_slices_per_cpu(
						  scope->machine->cpus,
						  options.live ? SLICES_LIVE : SLICES_FOR_A_FILE) });
}

static uint64_t delay_of(const void *pointer, size_t unused)
{
	const struct why_row *row = pointer;

	return row->long_waits ? row->long_wait_ns : row->worst_wait;
}

void why_finish(struct why *why)
{
	thread_table_finish(&why->threads, !why->options.live);
	thread_table_sort(&why->threads, delay_of, 0);
	stack_log_attach(&why->stack_log);
	stalls_sort(&why->stalls);
	for (size_t i = 0; i < why->threads.count; i++) {
		struct why_row *row = (struct why_row *)why->threads.rows[i];

		culprits_sort(&row->culprits);
		activity_sums_sort(&row->activities);
	}
}

void why_release(struct why *why)
{
	thread_table_release(&why->threads);
	blamer_release(&why->blamer);
	stalls_release(&why->stalls);
	stack_log_release(&why->stack_log);
}
