#include "analysis/waits.h"

#include "analysis/cpu_waits.h"
#include "analysis/jvm_pauses.h"
#include "analysis/runs.h"
#include "analysis/sleeps.h"
#include "base/clock.h"

/* This much on either side of a window shows what a thread was doing when it reached the edge. */
#define WINDOW_CONTEXT (2 * NS_PER_S)

enum {
	SLICES_FOR_A_FILE = 1 << 20,
	SLICES_FOR_TRIGGERS = 1 << 16,
	SLICES_LIVE = 1 << 14,
	FEWEST_SLICES = 4096,
	SPANS_FOR_A_FILE = 1 << 19,
	SPANS_LIVE = 1 << 13,
	SPANS_WITHOUT_END = 1 << 17,
	EXAMPLES_KEPT = 256,
	LIVE_ACCOUNTS = 1 << 13
};

/* Time that no span has covered is unknown. That is how the budget sums to all of a thread's time. */
static void cover(struct waits *waits, struct wait_thread *thread, uint64_t from, uint64_t to)
{
	if (UNLIKELY(from > thread->covered_until) && engine_bills(waits, thread)) {
		uint64_t ns = engine_window_ns(waits, thread->covered_until, from);

		waits->budget[CAUSE_UNKNOWN] += ns;
		thread->kind->uncovered_ns += ns;
	}
	thread->covered_until = to;
}

static void take_span(struct waits *waits, struct wait_thread *thread, const struct state_span *span)
{
	if (span->state == STATE_RUNNING) {
		runs_take(waits, thread, span);
		if (UNLIKELY(thread->asked_sections))
			slow_calls_note_run(waits, thread, span->start, span->end);
		sleeps_note_run(waits, thread, span->end);
	} else if (span->state == STATE_UNKNOWN) {
		sleeps_settle(waits, thread);
		thread->run_start = thread->run_ns = 0;
	} else if (span->end > span->start) {
		sleeps_take(waits, thread, span);
	}
}

/* Far from the window a span tells nothing of it, unless it is part of a wait that may have begun inside. */
static bool is_far_from_window(const struct waits *waits, struct task *task, uint64_t start, uint64_t end)
{
	const struct window window = waits->scope->window;

	if (!waits->options.skips_far_spans)
		return false;
	if (end + WINDOW_CONTEXT < window.from)
		return true;
	if (start <= window.to || start - window.to <= WINDOW_CONTEXT)
		return false;

	const struct wait_thread *thread = (void *)*SLOT_OF(task, waits->threads.row_of_task);

	return thread && thread->covered_until >= window.to &&
	       (!thread->sleep.slices || thread->sleep.start > window.to);
}

static void on_span(void *context, const struct state_span *span)
{
	struct waits *waits = context;
	struct wait_thread *thread;

	activities_note_span(&waits->activities, span);
	if (span->start <= waits->scope->window.to && span->task->kind == TASK_LOST) {
		struct state_span gap = *span;

		gap.end = MIN(gap.end, waits->scope->window.to);
		losses_screen_span(&waits->losses, waits->scope, &gap);
	}
	if (span->task->kind != TASK_THREAD ||
	    is_far_from_window(waits, span->task, span->start, span->end) ||
	    !(thread = engine_thread(waits, span->task)))
		return;
	cover(waits, thread, span->state == STATE_UNKNOWN ? span->end : span->start, span->end);
	if (span->state == STATE_RUNNABLE) {
		cpu_waits_take(waits, thread, span);
		return;
	}
	if (span->state != STATE_RUNNING && span->state != STATE_UNKNOWN && !span->task->exited &&
	    !runs_goes_on_through(thread, span))
		runs_end(waits, thread, NULL);
	take_span(waits, thread, span);
}

/* A capture's model gets events before the trace begins, and the file cannot show a wait that began then. */
static void on_live_span(void *context, const struct state_span *span)
{
	struct waits *waits = context;
	struct wait_thread *thread;

	if (span->state == STATE_SLEEPING && span->end - span->start < waits->options.shortest_sleep &&
	    !span->task->lock)
		return;
	if (span->task->kind != TASK_THREAD || span->end <= waits->scope->window.from ||
	    !(thread = thread_table_get(&waits->threads, span->task)))
		return;
	if (span->state != STATE_RUNNABLE) {
		take_span(waits, engine_thread(waits, span->task), span);
		return;
	}
	if (waits->options.on_wait && span->end - span->start >= waits->options.shortest_told) {
		struct explanation explanation;

		cpu_waits_explain(waits, engine_thread(waits, span->task), span, &explanation);
		waits->options.on_wait(waits->options.context, &explanation);
	}
	if (span->start > waits->scope->window.from || waits->options.in_intervals)
		cpu_waits_take(waits, thread, span);
}

/* A thread that wakes another has answered, so its run is broken there. */
static void on_waking(void *context, const struct event *event, struct task *task)
{
	struct waits *waits = context;
	struct task *waker = model_current(waits->scope->model, event->cpu);
	struct wait_thread *thread;

	if (event->waking.context & (WAKE_ANY_IRQ | WAKE_UNKNOWN) &&
	    !(event->waking.context & WAKE_BY_SENDER))
		return;
	if (waker && is_far_from_window(waits, waker, event->time, event->time))
		return;
	/* The last run of a thread that exits keeps nothing from being done. */
	if (waker && waker->kind == TASK_THREAD && !waker->exited && (thread = engine_thread(waits, waker))) {
		sleeps_note_waking(waits, thread, task);
		/* An event loop that wakes its own helpers has not answered anyone. */
		if (!thread->runs_libuv || task->pid != waker->pid)
			runs_end(waits, thread, NULL);
	}
}

/* Whoever waits for a thread that was not yet born waits for its creator. */
static void note_birth(struct waits *waits, struct wait_thread *thread, const struct event *event)
{
	struct task *creator = model_find_task(waits->scope->model, event->info->actor);
	struct waker waker = engine_waker(waits, creator);

	thread->born = thread->covered_until = waits->scope->model->now;
	if (!waker.account)
		return;
	span_store_add(&waits->spans, &thread->history,
		       &(struct kept_span){ 0, thread->born, waker, .account = waker.account,
					    .flags = KEPT_FOLLOWED });
	if (!waits->options.live)
		runs_end(waits, engine_thread(waits, creator), thread->pid == creator->pid ? NULL : "fork");
}

static void note_death(struct waits *waits, struct wait_thread *thread)
{
	sleeps_settle(waits, thread);
	if (thread->pool)
		thread->pool->gone++;
	engine_retire(waits, thread->row.task);
}

static void note_stack(struct waits *waits, const struct event *event, struct task *task)
{
	const struct profile_stack *entry = stack_log_note(&waits->stack_log, event, task);
	struct wait_thread *thread =
		entry && task && task->kind == TASK_THREAD ? engine_thread(waits, task) : NULL;

	if (thread)
		runtime_threads_note(&waits->runtimes, thread, &waits->stack_log.profile, entry,
				     event->stack->kind == STACK_CPU
					     ? stack_ns_within(event->stack, waits->scope->window)
					     : 0);
	jvm_pauses_note_stack(waits, event->stack, entry);
	if (thread && event->stack->kind == STACK_CPU)
		runs_note_sample(waits, thread, event->stack, entry);
	else if (thread && event->stack->kind == STACK_OFF_CPU)
		sleeps_note_stack(waits, thread, event->stack, entry);
}

static void note_service(struct waits *waits, const struct event *event, struct task *task)
{
	const struct model *model = waits->scope->model;
	const struct wait_thread *thread = task ? engine_thread(waits, task) : NULL;
	uint32_t device =
		accounts_intern(&waits->accounts, string_pool_get(&model->strings, event->served.device));

	served_note(
		&waits->served, &waits->accounts,
		(struct service){ model->now, event->served.bytes, device, thread ? thread->kind->id : 0 });
}

/* A sleep that might go on is settled at the edges of a call, so that it counts for the right one. */
static void note_section(struct waits *waits, struct wait_thread *thread, const struct app_event *app)
{
	bool was_in_call = thread->asked_sections;

	runs_note_section(waits, thread, app->kind);
	if (was_in_call == !!thread->asked_sections)
		return;
	sleeps_settle(waits, thread);
	(was_in_call ? slow_calls_end : slow_calls_begin)(waits, thread, app);
}

static bool concerns_thread(const struct waits *waits, const struct event *event, const struct task *task)
{
	return event->kind == EVENT_NEW_TASK || event->kind == EVENT_FREE ||
	       event->kind == EVENT_SLEEP_FACTS ||
	       (event->kind == EVENT_APP && waits->options.section && event->app->kind <= APP_END) ||
	       event_affects_path(event, task);
}

static void on_event(void *context, const struct event *event, struct task *task)
{
	struct waits *waits = context;
	struct wait_thread *thread;

	if (event->time <= waits->scope->window.to)
		losses_note_event(&waits->losses, waits->scope, event);
	activities_note_event(&waits->activities, event, task);
	if (event->kind == EVENT_STACK && !waits->options.live && !waits->options.in_intervals)
		note_stack(waits, event, task);
	else if (event->kind == EVENT_SERVED && !waits->options.on_wait)
		note_service(waits, event, task);
	if (!task || task->kind != TASK_THREAD || !concerns_thread(waits, event, task) ||
	    !(thread = engine_thread(waits, task)))
		return;
	switch (event->kind) {
	case EVENT_NEW_TASK:
		note_birth(waits, thread, event);
		break;
	case EVENT_FREE:
		note_death(waits, thread);
		break;
	case EVENT_SLEEP_FACTS:
		sleeps_note_facts(waits, thread, event->sleep_facts);
		break;
	case EVENT_APP:
		note_section(waits, thread, event->app);
		break;
	default:
		wait_path_note_event(&thread->path, waits->scope, event, task);
	}
}

/* With thousands of runnable threads every switch ends a long wait, and each row is a cache miss. */
static void prefetch(void *context, struct task *const *tasks, size_t count)
{
	const struct waits *waits = context;

	for (size_t i = 0; i < count; i++)
		if (tasks[i])
			__builtin_prefetch(SLOT_OF(tasks[i], waits->threads.row_of_task));
	for (size_t i = 0; i < count; i++) {
		const struct wait_thread *thread =
			tasks[i] ? (void *)*SLOT_OF(tasks[i], waits->threads.row_of_task) : NULL;

		if (thread) {
			__builtin_prefetch(&thread->long_waits, 1);
			__builtin_prefetch(&thread->is_estimate, 1);
		}
	}
}

static void release_thread(void *row)
{
	struct wait_thread *thread = row;

	if (thread->cpu_waits)
		map_release(&thread->cpu_waits->occupants, NULL);
	free(thread->cpu_waits);
}

static uint32_t slices_per_cpu(const struct waits *waits)
{
	uint32_t total = waits->options.on_wait || waits->options.in_intervals ? SLICES_FOR_TRIGGERS
			 : waits->options.live				       ? SLICES_LIVE
									       : SLICES_FOR_A_FILE;
	uint32_t cpus = waits->scope->machine->cpus, slices = FEWEST_SLICES;

	while (2 * slices <= total / (cpus ? cpus : 64))
		slices *= 2;
	return slices;
}

void waits_begin(struct waits *waits, struct scope *scope, struct waits_options options)
{
	struct model *model = scope->model;
	bool is_capture = options.live || options.in_intervals;
	uint32_t spans = options.live		   ? SPANS_LIVE
			 : options.forgets_threads ? SPANS_WITHOUT_END
						   : SPANS_FOR_A_FILE;

	waits->options = options;
	waits->scope = scope;
	thread_table_init(&waits->threads, scope, sizeof(struct wait_thread), release_thread);
	waits->accounts = (struct accounts){ model, is_capture ? &waits->own_ledger : &model->ledger,
					     options.grouping, .has_grouping = options.has_grouping };
	waits->shares.accounts = &waits->accounts;
	waits->activities = (struct activities){ .scope = scope, .bursts_only = is_capture };
	waits->pools.model = model;
	waits->listed.limit = options.list_limit;
	waits->examples.limit = options.forgets_threads ? 0 : EXAMPLES_KEPT;
	waits->stack_log =
		(struct stack_log){ .model = model, .lists = { &waits->listed, &waits->examples } };
	if (!accounts_init(&waits->accounts) || !RING_RESERVE(&waits->spans, spans)) {
		model->out_of_memory = true;
		return;
	}
	model_observe(model, &(struct observer){ .context = waits,
						 .on_waking = options.live ? NULL : on_waking,
						 .on_event = on_event,
						 .on_span = options.live ? on_live_span : on_span,
						 .shortest_span = options.live ? options.long_wait : 0,
						 .slices_kept = slices_per_cpu(waits),
						 .prefetch = prefetch });
}

void waits_take_span(struct waits *waits, const struct state_span *span)
{
	if (!waits->options.live)
		on_span(waits, span);
	else if (span->end - span->start >= waits->options.long_wait)
		on_live_span(waits, span);
}

bool waits_explain_open(struct waits *waits, struct task *task, uint64_t now, struct explanation *out)
{
	struct state_span span = { task, task->since, now, NULL, model_known_state(waits->scope->model, task),
				   true };
	struct wait_thread *thread = task->since && now > task->since ? engine_thread(waits, task) : NULL;

	if (!thread || span.state == STATE_UNKNOWN || span.state == STATE_RUNNING || span.state == STATE_DEAD)
		return false;
	if (span.state == STATE_RUNNABLE)
		cpu_waits_explain(waits, thread, &span, out);
	else
		sleeps_explain(waits, thread, &span, out);
	return true;
}

void waits_collect_garbage(struct waits *waits)
{
	struct accounts *accounts = &waits->accounts;

	if (accounts->count + accounts->kind_count + accounts->strings.count <
	    LIVE_ACCOUNTS + 4 * waits->scope->model->tasks.by_tid.count)
		return;
	accounts_release(accounts);
	shares_release(&waits->shares);
	waits->scope->model->out_of_memory |= !accounts_init(accounts);
	/* Spans and sleeps refer to accounts, so they go too. */
	for (size_t i = 0; i < waits->threads.count; i++) {
		struct wait_thread *thread = (struct wait_thread *)waits->threads.rows[i];

		*thread = (struct wait_thread){ thread->row, .path = thread->path,
						.has_polled = thread->has_polled,
						.has_clients = thread->has_clients };
	}
	map_release(&waits->exited_by_task, NULL);
}

static uint64_t delay_of(const void *row, size_t unused)
{
	const struct wait_thread *thread = row;

	return thread->long_waits ? thread->long_wait_ns : thread->worst_wait;
}

void waits_finish(struct waits *waits)
{
	struct model *model = waits->scope->model;
	struct task *task;

	MAP_FOR_EACH(&model->tasks.by_tid, task) {
		bool is_known = *SLOT_OF(task, waits->threads.row_of_task);
		struct wait_thread *thread =
			is_known || !waits->options.live ? engine_thread(waits, task) : NULL;

		if (!thread)
			continue;
		sleeps_settle(waits, thread);
		if (task->state == STATE_DEAD || task->exited || waits->options.live) {
			if (thread->pool)
				thread->pool->gone++;
			continue;
		}
		cover(waits, thread, model->now, model->now);
		runs_end(waits, thread, NULL);
	}
	for (size_t cpu = 0; cpu < waits->queue_capacity; cpu++)
		queue_log_flush(&waits->queues[cpu], &waits->accounts);
	pools_bill(&waits->pools, &waits->accounts, waits->scope->window);
	slow_calls_finish(&waits->slow_calls, &waits->accounts);
	stack_log_attach(&waits->stack_log);
	stalls_sort(&waits->listed);
	stalls_sort(&waits->examples);
	thread_table_finish(&waits->threads, false);
	thread_table_sort(&waits->threads, delay_of, 0);
}

void waits_release(struct waits *waits)
{
	thread_table_release(&waits->threads);
	free(waits->exited.items);
	map_release(&waits->exited_by_task, NULL);
	map_release(&waits->counted, NULL);
	map_release(&waits->meanings, NULL);
	runtime_threads_release(&waits->runtimes);
	map_release(&waits->collections, NULL);
	accounts_release(&waits->accounts);
	shares_release(&waits->shares);
	free(waits->spans.items);
	for (size_t cpu = 0; cpu < waits->queue_capacity; cpu++)
		queue_log_release(&waits->queues[cpu]);
	free(waits->queues);
	activities_release(&waits->activities);
	pools_release(&waits->pools);
	slow_calls_release(&waits->slow_calls);
	free(waits->served.ring.items);
	stalls_release(&waits->listed);
	stalls_release(&waits->examples);
	stack_log_release(&waits->stack_log);
}
