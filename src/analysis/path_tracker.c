#include "analysis/path_tracker.h"

#include <fnmatch.h>

#include "analysis/cpu_sums.h"
#include "analysis/path_links.h"
#include "analysis/slots.h"
#include "base/clock.h"
#include "base/text.h"

/* Where a thread's steps have got to. */
struct path_trail {
	struct path_thread name;
	uint32_t who; /* The record of that name. */
	uint32_t last;
	uint32_t account; /* That of the last step, unless that is a sleep. */
	bool can_extend;
	bool is_kin; /* It is a chosen thread, or descends from one. */
	uint64_t covered;
	uint64_t last_run;
	uint64_t born; /* 0 if before the trace. */

	/* The latest sleep, with the timeouts before it. A stack or a wakeup can still change its cause. */
	uint64_t sleep_start;
	uint32_t before_sleep;
	uint32_t sleep_step;
	uint64_t unsettled_span;

	uint32_t open_calls;
	uint64_t call_start;
	uint32_t call_name; /* In the accounts' pool. */
	bool call_is_partial;
};

static bool is_recorder(const struct path_tracker *tracker, const struct task *task)
{
	int32_t pid = tracker->scope->machine->recorder_pid;

	if (!pid)
		return text_starts_with(task->comm.text, "schedscope");
	return (task->ids.local ? task->ids.local : task->tid) == pid;
}

static bool is_chosen(const struct path_tracker *tracker, const struct task *task)
{
	struct identity who = identity_of(task);

	if (scope_is_filtered(tracker->scope) || tracker->section)
		return scope_includes(tracker->scope, &who);

	const struct task *parent = model_find_task(tracker->scope->model, who.parent_pid);

	return parent && is_recorder(tracker, parent);
}

/* Returns NULL when out of memory. */
static struct path_trail *trail_of(struct path_tracker *tracker, struct task *task)
{
	struct path_trail **trail = SLOT_OF(task, tracker->trails);
	struct path_thread name = { task->tid, task->pid, task->comm };

	if (!*trail && !(*trail = calloc(1, sizeof(**trail)))) {
		tracker->scope->model->out_of_memory = true;
		return NULL;
	}
	if (memcmp(&name, &(*trail)->name, sizeof(name)) != 0) {
		(*trail)->name = name;
		(*trail)->who = path_log_add(&tracker->log, (union path_record){ .thread = name });
		(*trail)->can_extend = false;
		(*trail)->is_kin |= is_chosen(tracker, task);
	}
	return *trail;
}

static uint32_t nobodys(struct path_tracker *tracker, enum cause cause)
{
	return accounts_plain(&tracker->waits.accounts, kind_at(&tracker->waits.accounts, 0), cause);
}

static void add_step(struct path_tracker *tracker, struct path_trail *trail, uint32_t account, uint64_t ns)
{
	if (ns && (!trail->can_extend || trail->account != account)) {
		struct path_step step = { trail->covered, trail->last, .who = trail->who,
					  .account = account & INT32_MAX };

		trail->last = path_log_add(&tracker->log, (union path_record){ .step = step });
		trail->account = account;
		trail->can_extend = true;
	}
	trail->covered += ns;
}

static void add_unknown(struct path_tracker *tracker, struct path_trail *trail, uint64_t until)
{
	add_step(tracker, trail, 0, until - MIN(trail->covered, until));
}

/* Where in a slice the interrupts and the steal time lay is not kept, so they are put at its end. */
static void add_running(struct path_tracker *tracker, struct path_trail *trail, uint16_t cpu, uint64_t from,
			uint64_t to)
{
	add_unknown(tracker, trail, from);
	if (to <= trail->covered)
		return;

	struct detours taken = activities_detours(&tracker->waits.activities, cpu, trail->covered, to);

	add_step(tracker, trail, nobodys(tracker, CAUSE_RUNNING),
		 to - trail->covered - taken.irq_ns - taken.steal_ns - taken.memory_ns);
	add_step(tracker, trail, nobodys(tracker, CAUSE_IRQ), taken.irq_ns);
	add_step(tracker, trail, nobodys(tracker, CAUSE_STEAL), taken.steal_ns);
	add_step(tracker, trail, nobodys(tracker, CAUSE_MEMORY), taken.memory_ns);
	trail->last_run = to;
}

/* Each cause of the wait gets one step, under the account that had most of it. */
static void add_queued(struct path_tracker *tracker, struct path_trail *trail, const struct kept_span *span)
{
	struct shares *shares = &tracker->waits.shares;
	struct share largest[CAUSE_WAKE_FROM_IDLE + 1] = { 0 };
	uint64_t sums[CAUSE_WAKE_FROM_IDLE + 1] = { 0 };

	cpu_sums_add_queued(&tracker->waits, span, trail->covered, span->end);
	shares_compact(shares, 0);
	for (const struct share *share = shares->items; share < shares->items + shares->count; share++) {
		unsigned cause = account_at(&tracker->waits.accounts, share->account)->key.cause;

		sums[cause] += share->ns;
		if (share->ns > largest[cause].ns)
			largest[cause] = *share;
	}
	shares->count = 0;
	for (size_t cause = 0; cause < ARRAY_SIZE(sums); cause++)
		add_step(tracker, trail, largest[cause].account, sums[cause]);
}

/* Returns the step that the thread is in at this moment. */
static uint32_t present_step(struct path_tracker *tracker, struct task *task)
{
	struct path_trail *trail = trail_of(tracker, task);
	uint64_t now = tracker->scope->model->now;

	if (trail && task->state == STATE_RUNNING)
		add_running(tracker, trail, task->cpu, task->since, now);
	else if (trail && task->state == STATE_UNKNOWN)
		add_unknown(tracker, trail, now);
	return trail ? trail->last : 0;
}

/* Rows move when threads are forgotten, so one counts only if it still has the waker's account. */
static struct task *task_of(const struct path_tracker *tracker, struct waker waker)
{
	const struct thread_table *threads = &tracker->waits.threads;
	const struct wait_thread *thread =
		waker.account && waker.row < threads->count ? (void *)threads->rows[waker.row] : NULL;

	return thread && thread->kind && thread->kind->plain[CAUSE_RUNNING] == waker.account
		       ? thread->row.task
		       : NULL;
}

/* Gives the step of the thread's latest sleep what the engine says of that by now. */
static void link_sleep(struct path_tracker *tracker, struct task *task, struct path_trail *trail,
		       const struct kept_span *span, bool is_fresh)
{
	struct path_step step = path_log_get(&tracker->log, trail->sleep_step).step;
	const struct account_key *key = &account_at(&tracker->waits.accounts, span->account)->key;
	struct task *waker = task_of(tracker, span->waker);
	enum path_link link =
		waker ? path_link_of(key, span, span->end - trail->sleep_start, task, waker) : LINK_NONE;

	step.account = span->account & INT32_MAX;
	if (link != LINK_NONE) {
		step.start = trail->sleep_start;
		step.previous = trail->before_sleep;
		/* A step that is found later can lead back to this one, so the path must not stay there. */
		step.stays = link == LINK_STAY && (is_fresh || step.stays);
		step.waker = step.waker ? step.waker : present_step(tracker, waker);
	}
	path_log_set(&tracker->log, trail->sleep_step, (union path_record){ .step = step });
}

static void settle_sleep(struct path_tracker *tracker, struct task *task, struct path_trail *trail)
{
	const struct kept_span *span = span_store_at(&tracker->waits.spans, trail->unsettled_span);

	if (span && span->flags & KEPT_UNSETTLED)
		return;
	if (span)
		link_sleep(tracker, task, trail, span, false);
	trail->unsettled_span = 0;
}

static void add_sleep(struct path_tracker *tracker, struct task *task, struct path_trail *trail,
		      const struct kept_span *span)
{
	const struct wait_thread *thread = engine_thread(&tracker->waits, task);

	if (!thread || thread->sleep.start != trail->sleep_start) {
		trail->sleep_start = trail->covered;
		trail->before_sleep = trail->last;
	}
	trail->can_extend = false;
	add_step(tracker, trail, span->account, span->end - trail->covered);
	trail->can_extend = false;
	trail->sleep_step = trail->last;
	trail->unsettled_span = span->flags & KEPT_UNSETTLED ? tracker->spans_seen : 0;
	if (span->waker.account)
		link_sleep(tracker, task, trail, span, true);
}

static void add_span(struct path_tracker *tracker, struct task *task, struct path_trail *trail,
		     const struct kept_span *span)
{
	add_unknown(tracker, trail, span->start);
	if (span->end <= trail->covered)
		return;
	if (span->state == STATE_RUNNING)
		add_running(tracker, trail, span->cpu, span->start, span->end);
	else if (span->flags & KEPT_QUEUED)
		add_queued(tracker, trail, span);
	else if (span->state == STATE_RUNNABLE ||
		 account_at(&tracker->waits.accounts, span->account)->key.cause == CAUSE_TIMER_LATE)
		add_step(tracker, trail, span->account, span->end - trail->covered);
	else
		add_sleep(tracker, task, trail, span);
}

static void add_load(struct path_tracker *tracker, const struct state_span *span)
{
	struct window window = tracker->scope->window;
	uint64_t from = MAX(span->start, window.from), to = MIN(span->end, window.to);

	if (from >= to)
		return;
	for (; (to - window.from) / tracker->slot_ns >= PATH_SLOTS; tracker->slot_ns *= 2)
		for (size_t load = 0; load < LOAD_COUNT; load++)
			slots_widen(tracker->loads[load], PATH_SLOTS);
	for (size_t load = span->state == STATE_RUNNING ? LOAD_RUNNING : LOAD_ACTIVE; load < LOAD_COUNT;
	     load++)
		slots_add(tracker->loads[load], tracker->slot_ns, from - window.from, to - window.from);
}

/* The engine has just had the span, and has made its own of it. */
static void on_span(void *context, const struct state_span *span)
{
	struct path_tracker *tracker = context;
	struct path_trail *trail = span->task->kind == TASK_THREAD ? trail_of(tracker, span->task) : NULL;

	if (!trail)
		return;
	if (trail->unsettled_span)
		settle_sleep(tracker, span->task, trail);
	while (tracker->spans_seen < tracker->waits.spans.count)
		add_span(tracker, span->task, trail,
			 span_store_at(&tracker->waits.spans, ++tracker->spans_seen));
	if (trail->is_kin && (span->state == STATE_RUNNING || span->state == STATE_RUNNABLE))
		add_load(tracker, span);
}

static void note_birth(struct path_tracker *tracker, struct task *task, struct path_trail *trail,
		       const struct event *event)
{
	struct task *creator = model_find_task(tracker->scope->model, event->info->actor);
	struct path_step step = { .who = trail->who, .stays = true };

	tracker->spans_seen = tracker->waits.spans.count;
	trail->born = trail->covered = tracker->scope->model->now;
	if (!creator || creator == task || !(step.waker = present_step(tracker, creator)))
		return;
	trail->is_kin |= (*SLOT_OF(creator, tracker->trails))->is_kin;
	trail->last = path_log_add(&tracker->log, (union path_record){ .step = step });
}

/* Clips the ending to the window, and counts it. False if nothing is left of it. */
static bool admit(struct path_tracker *tracker, struct path_ending *ending)
{
	struct window window = tracker->scope->window;

	ending->walk_from = ending->is_unfinished ? MIN(ending->end, window.to) : ending->end;
	ending->began_earlier |= ending->start < window.from;
	ending->is_unfinished |= ending->end > window.to;
	ending->start = MAX(ending->start, window.from);
	ending->end = MIN(ending->end, window.to);
	tracker->candidates += ending->start < ending->end;
	return ending->start < ending->end;
}

static void end_call(struct path_tracker *tracker, struct task *task, struct path_trail *trail, bool is_cut)
{
	struct path_ending ending = { trail->call_start, tracker->scope->model->now,
				      .began_earlier = trail->call_is_partial, .is_unfinished = is_cut };

	if (!is_chosen(tracker, task) || !admit(tracker, &ending))
		return;
	ending.last_step = is_cut ? trail->last : present_step(tracker, task);
	ending.who = trail->who;
	tracker->last_call = path_log_add(
		&tracker->log, (union path_record){ .call = { ending.start, ending.walk_from,
							      ending.last_step, tracker->last_call } });
	if (ending.end - ending.start > tracker->ending.end - tracker->ending.start) {
		tracker->ending = ending;
		tracker->section_name = accounts_text(&tracker->waits.accounts, trail->call_name);
	}
}

/* At the end of a trace, open sections end before the spans that they contain. */
static void note_section(struct path_tracker *tracker, struct task *task, struct path_trail *trail,
			 enum app_kind kind)
{
	if (!task->section || fnmatch(tracker->section, task->section->name, 0) != 0)
		return;
	if (kind == APP_BEGIN && !trail->open_calls++) {
		trail->call_start = task->section->start;
		trail->call_name = accounts_intern(&tracker->waits.accounts, task->section->name);
		trail->call_is_partial = task->section->is_partial;
	}
	if (kind == APP_END && !tracker->scope->model->finished && trail->open_calls && !--trail->open_calls)
		end_call(tracker, task, trail, false);
}

static void offer_thread(struct path_tracker *tracker, const struct task *task,
			 const struct path_trail *trail)
{
	struct path_ending *best = &tracker->ending, earlier = *best;
	struct path_ending ending = { trail->born,
				      trail->covered,
				      .last_run = trail->last_run,
				      .last_step = trail->last,
				      .who = trail->who,
				      .is_unfinished = task->state != STATE_DEAD && !task->exited };

	if (!is_chosen(tracker, task) || !admit(tracker, &ending))
		return;
	if (ending.end > best->end || (ending.end == best->end && ending.last_run > best->last_run))
		*best = ending;
	if (earlier.end) {
		best->start = MIN(earlier.start, ending.start);
		best->began_earlier = earlier.began_earlier || ending.began_earlier;
	}
}

static void end_thread(struct path_tracker *tracker, struct task *task, struct path_trail *trail)
{
	if (trail->unsettled_span)
		settle_sleep(tracker, task, trail);
	if (task->state != STATE_DEAD && !task->exited)
		add_unknown(tracker, trail, tracker->scope->model->now);
	if (!tracker->section)
		offer_thread(tracker, task, trail);
	else if (trail->open_calls)
		end_call(tracker, task, trail, true);
	free(MOVE(*SLOT_OF(task, tracker->trails)));
}

static void on_event(void *context, const struct event *event, struct task *task)
{
	struct path_tracker *tracker = context;
	bool is_section = event->kind == EVENT_APP && tracker->section && event->app->kind <= APP_END;
	struct path_trail *trail;

	if ((event->kind != EVENT_NEW_TASK && event->kind != EVENT_FREE && !is_section) || !task ||
	    task->kind != TASK_THREAD || !(trail = trail_of(tracker, task)))
		return;
	if (is_section)
		note_section(tracker, task, trail, event->app->kind);
	else if (event->kind == EVENT_NEW_TASK)
		note_birth(tracker, task, trail, event);
	else
		end_thread(tracker, task, trail);
}

static bool chooses_nobody(const void *context, int32_t tid)
{
	return false;
}

void path_tracker_begin(struct path_tracker *tracker, struct scope *scope, const char *section)
{
	tracker->scope = scope;
	tracker->section = section;
	tracker->slot_ns = NS_PER_US;
	tracker->engine_scope = *scope;
	tracker->engine_scope.chooses = chooses_nobody;
	SLOT_CLAIM(scope->model, tracker->trails);
	waits_begin(&tracker->waits, &tracker->engine_scope,
		    (struct waits_options){ .long_wait = NS_PER_MS, .forgets_threads = true });
	if (!scope->model->out_of_memory)
		model_observe(
			scope->model,
			&(struct observer){ .context = tracker, .on_event = on_event, .on_span = on_span });
}

void path_tracker_finish(struct path_tracker *tracker)
{
	struct task *task;
	struct path_trail *trail;

	MAP_FOR_EACH(&tracker->scope->model->tasks.by_tid, task)
		if ((trail = trail_of(tracker, task)))
			end_thread(tracker, task, trail);
	for (size_t load = 0; load < LOAD_COUNT; load++)
		for (size_t i = 1; i < PATH_SLOTS; i++)
			tracker->loads[load][i] += tracker->loads[load][i - 1];
	tracker->scope->irq_is_upper_bound |= tracker->engine_scope.irq_is_upper_bound;
}

static double load_until(const struct path_tracker *tracker, const uint64_t *sums, uint64_t time)
{
	uint64_t since = time - tracker->scope->window.from, slot = since / tracker->slot_ns;
	uint64_t before = slot ? sums[MIN(slot, PATH_SLOTS) - 1] : 0;
	uint64_t inside = slot < PATH_SLOTS ? sums[slot] - before : 0;

	return (double)before +
	       (double)inside * (double)(since % tracker->slot_ns) / (double)tracker->slot_ns;
}

double path_tracker_load(const struct path_tracker *tracker, enum path_load load, uint64_t from, uint64_t to)
{
	return load_until(tracker, tracker->loads[load], to) -
	       load_until(tracker, tracker->loads[load], from);
}

void path_tracker_release(struct path_tracker *tracker)
{
	struct task *task;

	if (tracker->scope)
		MAP_FOR_EACH(&tracker->scope->model->tasks.by_tid, task)
			free(MOVE(*SLOT_OF(task, tracker->trails)));
	waits_release(&tracker->waits);
	path_log_release(&tracker->log);
}
