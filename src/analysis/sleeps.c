#include "analysis/sleeps.h"

enum {
	EPISODES_KEPT = 1 << 18,
	TURNS_KEPT = 1 << 19,
	SMALLEST_CONVOY = 3
};

struct sleeper {
	struct member member;
	struct route route;
	uint16_t last_cpu;
	uint64_t born;	       /* 0 if before the trace. */
	uint64_t last_episode; /* Episodes are numbered from 1. */
};

/* A span, kept for the chains that may lead through it. */
struct episode {
	struct wait wait;      /* Only a wait for a CPU uses more than its times and its CPU. */
	uint64_t previous;     /* Of the same thread. */
	struct sleeper *waker; /* Of a sleep that a thread ended. */
	uint32_t lock;
	int16_t prio;
	uint8_t state;
};

/* The time in which a chain was waiting for one of its threads. */
struct stretch {
	struct sleeper *thread;
	uint64_t from;
	uint64_t to;
};

static const struct episode *episode_at(const struct sleeps *sleeps, uint64_t number)
{
	return number && sleeps->episode_count - number < EPISODES_KEPT
		       ? &sleeps->episodes[number % EPISODES_KEPT]
		       : NULL;
}

/* Returns the thread's latest episode before `after` that overlaps the stretch. NULL `after`: its last. */
static const struct episode *earlier_in(const struct sleeps *sleeps, struct stretch stretch,
					const struct episode *after)
{
	const struct episode *episode =
		episode_at(sleeps, after ? after->previous : stretch.thread->last_episode);

	while (episode && episode->wait.start >= stretch.to)
		episode = episode_at(sleeps, episode->previous);
	return episode && episode->wait.end > stretch.from ? episode : NULL;
}

/* Returns whether a state of the thread that reached into the stretch may have left the ring. */
static bool is_partly_forgotten(const struct sleeps *sleeps, struct stretch stretch)
{
	const struct task *task = stretch.thread->member.task;
	uint64_t number = stretch.thread->last_episode, known_from = task ? task->since : UINT64_MAX;

	for (const struct episode *episode;
	     known_from > stretch.from && (episode = episode_at(sleeps, number)); number = episode->previous)
		known_from = episode->wait.start;
	return number && known_from > stretch.from;
}

static uint64_t overlap(struct stretch stretch, uint64_t start, uint64_t end)
{
	return MAX(MIN(end, stretch.to), MAX(start, stretch.from)) - MAX(start, stretch.from);
}

/* Fills in what a thread did in its stretch. Returns the sleep that leads further back, if one does. */
static const struct episode *examine(const struct sleeps *sleeps, struct stretch stretch, uint32_t lock,
				     struct link *link)
{
	const struct task *task = stretch.thread->member.task;
	const struct episode *lead = NULL;
	uint64_t lead_ns = 0, longest_wait = 0;

	*link = (struct link){ .who = task ? identity_of(task) : stretch.thread->member.who,
			       .prio = PRIO_DEFAULT };
	if (task) {
		link->prio = task->prio;
		link->cpu = task->cpu;
		if (task->state == STATE_RUNNING)
			link->ns[STATE_RUNNING] = overlap(stretch, task->since, stretch.to);
	}
	for (const struct episode *episode = NULL; (episode = earlier_in(sleeps, stretch, episode));) {
		uint64_t ns = overlap(stretch, episode->wait.start, episode->wait.end);

		link->ns[episode->state] += ns;
		if (episode->state == STATE_RUNNABLE && ns > longest_wait) {
			longest_wait = ns;
			link->prio = episode->prio;
			link->cpu = episode->wait.cpu;
		}
		if (episode->waker && ns > lead_ns) {
			lead = episode;
			lead_ns = ns;
		}
	}
	link->ns[STATE_UNKNOWN] +=
		stretch.to - stretch.from - MIN(link_own_ns(link), stretch.to - stretch.from);
	link->on_same_lock = lead && lock && lead->lock == lock;
	if (!lead || (!link->on_same_lock && lead_ns <= (stretch.to - stretch.from) / 2))
		return NULL;
	link->ns[lead->state] -= lead_ns;
	return lead;
}

/*
 * A thread of lower priority kept the sleeper waiting, and was itself kept from its CPU by one that the
 * sleeper would not have had to wait for.
 */
static bool is_inversion(const struct stall *stall, const struct link *late)
{
	return late->prio > stall->prio && late->ns[STATE_RUNNABLE] > stall->duration / 2 &&
	       stall->holder_count && stall->holders[0].prio >= stall->prio &&
	       stall->holders[0].prio <= late->prio && stall->holders[0].ns > stall->duration / 4;
}

static void follow_wakers(struct sleeps *sleeps, const struct episode *sleep, struct stall *stall)
{
	struct stretch stretch = { sleep->waker, sleep->wait.start, sleep->wait.end }, late = stretch;
	struct chain *chain = stall->chain;

	chain->convoy = sleep->lock != 0;
	while (chain->length < CHAIN_LIMIT) {
		stretch.from = MIN(MAX(stretch.from, stretch.thread->born), stretch.to);

		struct link *link = &chain->links[chain->length++];
		const struct episode *lead = examine(sleeps, stretch, sleep->lock, link);

		chain->convoy += link->on_same_lock;
		chain->is_cut = lead;
		chain->lacks_states |= link->ns[STATE_UNKNOWN] && is_partly_forgotten(sleeps, stretch);
		if (link_own_ns(link) >= link_own_ns(&chain->links[chain->late])) {
			chain->late = chain->length - 1;
			late = stretch;
		}
		if (!lead)
			break;
		stretch = (struct stretch){ lead->waker, MAX(stretch.from, lead->wait.start),
					    MIN(stretch.to, lead->wait.end) };
	}

	chain->late_until = late.to;
	blamer_clear(&sleeps->blamer);
	for (const struct episode *episode = NULL; (episode = earlier_in(sleeps, late, episode));)
		if (episode->state == STATE_RUNNABLE)
			blamer_add_wait(&sleeps->blamer, &episode->wait, late.from, late.to);
	blamer_sort_holders(&sleeps->blamer);
	stall->holders = sleeps->blamer.holders;
	stall->holder_count = sleeps->blamer.holder_count;
	chain->late_cause = cause_largest(sleeps->blamer.breakdown);
	if (is_inversion(stall, &chain->links[chain->late]))
		chain->pattern = PATTERN_PRIORITY_INVERSION;
	else if (chain->convoy >= SMALLEST_CONVOY)
		chain->pattern = PATTERN_LOCK_CONVOY;
}

static enum cause cause_of_sleep(const struct scope *scope, const struct span *span,
				 const struct episode *sleep)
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
	/* The idle task wakes nobody but from an interrupt. */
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

static void explain(struct sleeps *sleeps, const struct span *span, const struct episode *sleep)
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

	scope->out_of_memory |= !tally || !stalls_offer(&sleeps->stalls, &stall);
	if (tally) {
		tally->count++;
		tally->ns += stall.duration;
	}
}

/* A wakeup from an interrupt is never the doing of the thread that it interrupted. */
static struct sleeper *waker_of(struct sleeps *sleeps, const struct span *span)
{
	if (!span->wakeup || span->wakeup->context & (WAKE_ANY_IRQ | WAKE_UNKNOWN) ||
	    span->state == STATE_UNKNOWN)
		return NULL;

	struct task *task = model_find_task(sleeps->threads.scope->model, span->wakeup->waker);

	return task ? roster_get(&sleeps->threads, task) : NULL;
}

/* Spans from before the window are kept too, since a chain can reach back to them. */
static void on_span(void *context, const struct span *span)
{
	struct sleeps *sleeps = context;
	bool in_window = losses_screen_span(&sleeps->losses, sleeps->threads.scope, span);
	struct sleeper *thread =
		span->task->kind == TASK_THREAD ? roster_get(&sleeps->threads, span->task) : NULL;

	activities_note_span(&sleeps->blamer.activities, span);
	if (!thread)
		return;

	struct episode *episode = &sleeps->episodes[++sleeps->episode_count % EPISODES_KEPT];

	*episode = (struct episode){
		.wait = wait_from_span(sleeps->threads.scope, span, &thread->route, thread->last_cpu),
		.previous = thread->last_episode,
		.waker = waker_of(sleeps, span),
		.lock = span->task->lock,
		.prio = span->task->prio,
		.state = (uint8_t)span->state,
	};
	thread->last_episode = sleeps->episode_count;
	if (span->state == STATE_RUNNING)
		thread->last_cpu = span->task->cpu;
	if (in_window && span->wakeup && span->state != STATE_UNKNOWN && span->end > span->start &&
	    span->end - span->start >= sleeps->options.shortest)
		explain(sleeps, span, episode);
}

static void on_event(void *context, const struct event *event, struct task *task)
{
	struct sleeps *sleeps = context;
	struct sleeper *thread;

	losses_note_event(&sleeps->losses, sleeps->threads.scope, event);
	blamer_note_event(&sleeps->blamer, event, task);
	sleeps->threads.scope->out_of_memory |= !stack_log_note(&sleeps->stack_log, event, task);
	if (event->kind == EVENT_FREE)
		roster_retire(task);
	else if (event->kind == EVENT_NEW_TASK && (thread = roster_get(&sleeps->threads, task)))
		thread->born = task->since;
	else if (event_affects_route(event, task) && (thread = roster_get(&sleeps->threads, task)))
		route_note_event(&thread->route, sleeps->threads.scope, event, task);
}

void sleeps_begin(struct sleeps *sleeps, struct scope *scope, struct sleeps_options options)
{
	sleeps->options = options;
	sleeps->threads = (struct roster){ .scope = scope, .record_size = sizeof(struct sleeper) };
	blamer_init(&sleeps->blamer, scope, true);
	sleeps->stack_log = (struct stack_log){ .stalls = &sleeps->stalls, .are_sleeps = true };
	sleeps->stalls.limit = options.stall_limit;
	sleeps->episodes = calloc(EPISODES_KEPT, sizeof(*sleeps->episodes));
	if (!sleeps->episodes) {
		scope->out_of_memory = true;
		return;
	}
	scope->model->analyst = (struct model_analyst){
		.on_span = on_span,
		.on_event = on_event,
		.context = sleeps,
		.turns_kept = blamer_turns_per_cpu(scope->machine->cpus, TURNS_KEPT),
	};
}

void sleeps_finish(struct sleeps *sleeps)
{
	roster_finish(&sleeps->threads, true);
	stack_log_attach(&sleeps->stack_log);
	stalls_sort(&sleeps->stalls);
}

void sleeps_release(struct sleeps *sleeps)
{
	roster_release(&sleeps->threads);
	blamer_release(&sleeps->blamer);
	stalls_release(&sleeps->stalls);
	stack_log_release(&sleeps->stack_log);
	map_release(&sleeps->tallies, free);
	free(sleeps->episodes);
}
