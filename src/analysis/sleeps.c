#include "analysis/sleeps.h"

#include "analysis/chain.h"
#include "analysis/follow.h"
#include "analysis/holder_samples.h"
#include "analysis/jvm_pauses.h"
#include "analysis/known_places.h"
#include "analysis/late_timers.h"
#include "analysis/retries.h"
#include "analysis/sleep_causes.h"
#include "base/clock.h"
#include "event/syscalls.h"

/* A thread that runs for less than this between two sleeps has begun again at once. */
#define LONGEST_PAUSE NS_PER_MS
/* A trace moves apart events that share a nanosecond. */
#define SAME_MOMENT NS_PER_US

static uint32_t copy_text(struct waits *waits, uint32_t id)
{
	return accounts_intern(&waits->accounts, string_pool_get(&waits->scope->model->strings, id));
}

void sleeps_note_facts(struct waits *waits, struct wait_thread *thread, const struct sleep_facts *facts)
{
	if (!waits->has_seen_facts)
		waits->names_syscalls = syscalls_match(waits->scope->machine->architecture);
	waits->has_seen_facts = true;
	thread->facts = *facts;
	thread->facts.object = copy_text(waits, facts->object);
	thread->facts.device = copy_text(waits, facts->device);
	thread->facts_time = waits->scope->model->now;
	thread->has_clients |= facts->flags & SLEEP_SERVING;
	thread->kind->serves |= facts->kind == SLEEP_POLL || facts->flags & (SLEEP_SERVING | SLEEP_IN_POLL);
	if (sleep_causes_is_loop_poll(waits, facts)) {
		thread->has_polled = true;
		thread->last_poll = thread->facts_time;
		thread->kind->loop_polls++;
	}
}

/* A wakeup from an interrupt is not the doing of the thread that it interrupted, unless that sent the packet.
 */
static struct task *waking_task(const struct waits *waits, const struct wakeup *wakeup)
{
	if (!wakeup ||
	    (wakeup->context & (WAKE_ANY_IRQ | WAKE_UNKNOWN) && !(wakeup->context & WAKE_BY_SENDER)))
		return NULL;
	return model_find_task(waits->scope->model, wakeup->waker);
}

/* Whether the client has slept from its request until now, and so for most of this sleep. */
static bool owes_answer(struct waits *waits, const struct wait_thread *thread, const struct sleep *sleep)
{
	struct task *task = thread->asker ? model_find_task(waits->scope->model, thread->asker) : NULL;
	const struct wait_thread *client =
		task && task->state == STATE_SLEEPING ? engine_thread(waits, task) : NULL;

	return client && client->facts.flags & SLEEP_CONNECTED && client->sleep.end <= thread->asked_at &&
	       task->since < sleep->start + sleep->ns / 2;
}

static void note_request(struct waits *waits, struct wait_thread *thread, struct sleep *sleep,
			 const struct task *waker)
{
	/* An event loop parks with requests open, which other threads then serve. */
	if (sleep->facts.kind == SLEEP_CONDITION && !thread->has_polled)
		sleep->owes_answer = owes_answer(waits, thread, sleep);
	if (waker && waker->pid != thread->pid && !(sleep->facts.flags & SLEEP_CONNECTED) &&
	    (sleep->context & WAKE_NETWORK || sleep->facts.kind == SLEEP_SOCKET)) {
		thread->asker = waker->tid;
		thread->asked_at = sleep->end;
	}
}

static struct sleep sleep_of_span(struct waits *waits, struct wait_thread *thread,
				  const struct state_span *span)
{
	const struct task *task = span->task;
	struct task *waker = waking_task(waits, span->wakeup);
	struct sleep sleep = {
		.start = span->start,
		.end = span->end,
		.ns = span->end - span->start,
		.window_ns = engine_window_ns(waits, span->start, span->end),
		.longest_slice = span->end - span->start,
		.slices = 1,
		.lock = task->lock,
		.waker = engine_waker(waits, waker),
		.context = span->wakeup ? span->wakeup->context : 0,
		.cpu = task->cpu,
		.state = (uint8_t)span->state,
		.has_facts = thread->facts_time >= span->start,
		.was_woken = span->wakeup,
		.by_idle_task = span->wakeup && !span->wakeup->waker,
		.io_wait = task->io_wait,
		.unfinished = span->unfinished,
		.is_chosen = engine_bills(waits, thread),
	};

	if (sleep.has_facts)
		sleep.facts = thread->facts;
	if (waker && waker->pid != task->pid) {
		sleep.by_twin = memcmp(&waker->comm, &task->comm, COMM_SIZE) == 0;
		thread->has_clients |= !sleep.by_twin && !sleep.has_facts;
	}
	thread->has_clients |= sleep.context & WAKE_NETWORK && !sleep.has_facts;
	note_request(waits, thread, &sleep, waker);
	if (task->section)
		sleep.section = accounts_intern(&waits->accounts, task->section->name);
	if (sleep.ns >= waits->options.long_wait) {
		struct activity_sums call = { 0 };

		activities_sum_thread(&waits->activities, task->tid, sleep.ns, &call);
		sleep.traced_call = call.items[0].name;
		sleep.traced_kind = (uint8_t)call.items[0].kind;
	}
	return sleep;
}

static bool may_go_on(const struct sleep *sleep)
{
	return sleep->has_facts && sleep->context & WAKE_TIMER && sleep->facts.kind != SLEEP_TIMER &&
	       sleep->facts.kind != SLEEP_MEMORY && (sleep->facts.address || sleep->facts.object);
}

static bool has_run_too_long(const struct sleep *sleep, uint64_t time)
{
	return time - sleep->end > LONGEST_PAUSE + sleep->queued_ns;
}

/* An event loop's timeouts are its own timers, so only a signal can end what they began. */
static bool is_same_object(const struct waits *waits, const struct sleep_facts *earlier,
			   const struct sleep_facts *later)
{
	const char *object = accounts_text(&waits->accounts, later->object);

	if (earlier->kind == SLEEP_CONDITION)
		return later->kind == SLEEP_CONDITION &&
		       retries_condition_of(earlier) == retries_condition_of(later);
	if (earlier->address != later->address)
		return false;
	if (earlier->kind == SLEEP_POLL && later->kind == SLEEP_EVENT_FD)
		return object && strcmp(object, "signalfd") == 0;
	return earlier->kind == later->kind && earlier->object == later->object;
}

/* The wakeup came before the thread had left its CPU, so nobody is known to have made it. */
static bool is_futile(const struct sleep *sleep)
{
	return !sleep->has_facts && !sleep->waker.account && sleep->ns < INSTANT;
}

/* A thread that has answered, or has given work to its next waker, got past the futex that timed out. */
static bool has_moved_on(const struct sleep *earlier, const struct sleep *later)
{
	if (earlier->facts.kind != SLEEP_LOCK && earlier->facts.kind != SLEEP_CONDITION)
		return false;
	return earlier->has_answered || later->context & WAKE_NETWORK ||
	       (!later->has_facts && later->waker.account && later->waker.row + 1 == earlier->roused);
}

static bool goes_on(const struct waits *waits, const struct sleep *earlier, const struct sleep *later)
{
	if (!earlier->slices || !may_go_on(earlier) || has_run_too_long(earlier, later->start) ||
	    earlier->section != later->section || has_moved_on(earlier, later))
		return false;
	/* A client that has sent nothing more since its poll timed out still waits for the same answer. */
	if (earlier->facts.kind == SLEEP_POLL && later->facts.flags & SLEEP_CONNECTED &&
	    !earlier->woke_another && earlier->facts.syscall == later->facts.syscall &&
	    !sleep_causes_is_loop_poll(waits, &earlier->facts))
		return true;
	if (later->has_facts)
		return is_same_object(waits, &earlier->facts, &later->facts);
	/* A program that rounds its timeout down makes up the rest in a poll that is too short for facts. */
	if (earlier->facts.kind == SLEEP_POLL)
		return later->context & WAKE_TIMER && !earlier->woke_another;
	/* The last slice can be too short for facts. A futex that is woken at once is surely the same. */
	if (earlier->facts.kind == SLEEP_LOCK || earlier->facts.kind == SLEEP_CONDITION)
		return later->waker.account || later->unfinished || is_futile(later);
	return false;
}

/* The waker of the last slice explains them all. A late timer in between did not make the wait longer. */
static struct sleep join(const struct waits *waits, const struct sleep *earlier, struct sleep later)
{
	later.retries = earlier->retries + retries_is_retry(waits, earlier, &later);
	later.has_roused = earlier->has_roused;
	later.longest_slice = MAX(later.longest_slice, earlier->longest_slice);
	if (is_futile(&later)) {
		later.context = earlier->context;
		later.waker = earlier->waker;
	}
	later.start = earlier->start;
	later.ns += earlier->ns + earlier->late_ns;
	later.window_ns +=
		earlier->window_ns + engine_window_ns(waits, earlier->end, earlier->end + earlier->late_ns);
	later.first_span = earlier->first_span;
	later.slices = earlier->slices + 1;
	later.variable = later.stack ? later.variable : earlier->variable;
	later.stack = later.stack ? later.stack : earlier->stack;
	if (!later.has_facts)
		later.facts = earlier->facts;
	later.has_facts = true;
	return later;
}

static void assign(struct kept_span *span, const struct sleep *sleep, uint32_t account, enum cause cause)
{
	span->account = account;
	span->waker = sleep->waker;
	span->flags = sleep->waker.account && sleep_causes_follow_waker(cause) ? KEPT_FOLLOWED : 0;
}

/* Gives the sleep's spans their account, and if `follows`, adds shares for their part of the window. */
static void settle_spans(struct waits *waits, struct wait_thread *thread, const struct sleep *sleep,
			 uint32_t account, bool follows)
{
	enum cause cause = account_at(&waits->accounts, account)->key.cause;
	struct window window = waits->scope->window;
	struct kept_span *span;

	for (uint64_t number = thread->history.last;
	     number >= sleep->first_span && (span = span_store_at(&waits->spans, number));
	     number = span_store_back(number, span->previous)) {
		span->flags &= (uint8_t)~KEPT_UNSETTLED;
		if (!kept_span_is_sleep(span) || span->start >= sleep->end)
			continue;
		assign(span, sleep, account, cause);
		if (follows && span->flags & KEPT_FOLLOWED)
			follow_waker(waits, sleep->waker, MAX(span->start, window.from),
				     MIN(span->end, window.to));
		if (sleep->slices > 1 || waits->shares.count > 2)
			shares_compact(&waits->shares, 0);
	}
}

static void keep_stall(struct waits *waits, struct stalls *stalls, const struct wait_thread *thread,
		       const struct sleep *sleep, struct stall stall)
{
	if (!stalls_want(stalls, stall_weight(&stall)))
		return;
	stall.who = wait_thread_identity(thread);
	stall.prio = thread->row.task->prio;
	stall.cpu = thread->row.task->cpu;
	stall.stacks[STACK_OFF_CPU] = sleep->stack;
	stall_note_section(&stall, accounts_text(&waits->accounts, sleep->section));
	if (sleep->traced_call)
		activity_sums_add(&stall.activities, (struct activity){ sleep->traced_kind,
									sleep->traced_call, stall.duration });
	if (sleep->waker.account)
		chain_trace(waits, sleep, &stall);
	waits->scope->model->out_of_memory |= !stalls_offer(stalls, &stall);
}

static void show(struct waits *waits, const struct wait_thread *thread, const struct sleep *sleep,
		 uint32_t account, bool is_worst)
{
	const struct account_key *key = &account_at(&waits->accounts, account)->key;
	bool is_plain_timer = key->cause == CAUSE_TIMER && key->verdict == VERDICT_IDLE;
	struct stall stall = { .start = sleep->start,
			       .duration = sleep->end - sleep->start,
			       .is_sleep = true,
			       .unfinished = sleep->unfinished,
			       .account = account };

	stall.breakdown[key->cause] = sleep->ns;
	stall.breakdown[CAUSE_RUNNING] = stall.duration - sleep->ns;
	waits->unknown_context += key->cause == CAUSE_UNKNOWN && sleep->context & WAKE_UNKNOWN;
	if (waits->options.view == VIEW_SLEEPS && is_plain_timer && !waits->options.lists_timers) {
		waits->unlisted_timers++;
	} else if (waits->options.view == VIEW_SLEEPS &&
		   (sleep->was_woken || key->verdict == VERDICT_NEVER_IDLE)) {
		waits->long_sleeps++;
		keep_stall(waits, &waits->listed, thread, sleep, stall);
	}
	stall.is_urgent = key->verdict != VERDICT_IDLE && key->verdict != VERDICT_GUESSED_IDLE;
	if (is_worst)
		keep_stall(waits, &waits->examples, thread, sleep, stall);
}

static void bill(struct waits *waits, struct wait_thread *thread, const struct sleep *sleep, uint32_t id)
{
	struct account *account = account_at(&waits->accounts, id);
	uint64_t address = sleep->has_facts ? sleep->facts.address : account->worst.address;
	bool is_worst = engine_bill(waits, thread, id, sleep->start, sleep->window_ns, address);

	waits->budget[account->key.cause] += sleep->window_ns;
	for (size_t i = 0; i < waits->shares.count; i++)
		accounts_add_to(&waits->accounts, &account->culprits, waits->shares.items[i].account,
				waits->shares.items[i].ns);
	if (account->key.cause == CAUSE_LOCK)
		holder_samples_bill(waits, &account->key, sleep->start, sleep->end);
	if (account->key.device)
		served_bill(&waits->served, &waits->accounts, account, sleep->start);
	if (sleep->ns >= waits->options.long_wait && !waits->options.live)
		show(waits, thread, sleep, id, is_worst);
}

static void explain(struct waits *waits, const struct wait_thread *thread, const struct sleep *sleep,
		    uint32_t id, struct explanation *out)
{
	const struct account_key *key = &account_at(&waits->accounts, id)->key;
	uint64_t busy_ns = 0;

	*out = (struct explanation){ thread->row.task,
				     sleep->state,
				     sleep->start,
				     sleep->end,
				     sleep->ns,
				     sleep->unfinished,
				     .cpu = thread->row.task->cpu,
				     .address = sleep->facts.address,
				     .account = id };
	out->breakdown[key->cause] = sleep->ns;
	for (const struct share *share = waits->shares.items;
	     share < waits->shares.items + waits->shares.count; share++) {
		busy_ns +=
			account_is_busy(&account_at(&waits->accounts, share->account)->key) ? share->ns : 0;
		if (share->ns > out->culprit_ns) {
			out->culprit = share->account;
			out->culprit_ns = share->ns;
		}
	}
	out->is_idle = key->verdict == VERDICT_IDLE_IF_WAKER
			       ? busy_ns < sleep->ns / 2
			       : key->verdict == VERDICT_IDLE || key->verdict == VERDICT_GUESSED_IDLE;
}

static bool is_worth_following(const struct waits *waits, const struct sleep *sleep,
			       const struct account_key *key)
{
	bool is_long = sleep->ns >= waits->options.long_wait;

	if (waits->options.on_wait)
		return sleep->ns >= waits->options.shortest_told;
	if (key->verdict != VERDICT_IDLE && key->verdict != VERDICT_GUESSED_IDLE)
		return sleep->is_chosen || (is_long && key->verdict == VERDICT_NEVER_IDLE);
	if (waits->options.follows_brief && key->flags & ACCOUNT_BRIEF)
		return sleep->is_chosen;
	/* Whoever asks about an idle thread wants to know what it waited for. */
	return sleep->is_chosen && is_long && key->cause != CAUSE_CONDITION &&
	       scope_is_filtered(waits->scope);
}

void sleeps_settle(struct waits *waits, struct wait_thread *thread)
{
	const struct sleep *sleep = &thread->sleep;

	if (!sleep->slices)
		return;

	bool may_be_parked =
		sleep->facts.kind == SLEEP_CONDITION && !waits->options.live &&
		!waits->options.forgets_threads && !jvm_pauses_may_be_one(waits, sleep) &&
		known_place_of(&waits->meanings, &waits->stack_log.profile, sleep->stack) != PLACE_SPARE;

	if (may_be_parked)
		pools_note_parking(&waits->pools, thread, sleep);

	struct account_key key = sleep_causes_classify(waits, thread, sleep);

	/* Most threads sleep in the same way again and again. */
	if (memcmp(&key, &thread->last_key, sizeof(key)) != 0) {
		thread->last_key = key;
		thread->last_account = accounts_get(&waits->accounts, key);
	}

	uint32_t id = thread->last_account;

	if (may_be_parked && key.stack && key.verdict == VERDICT_IDLE_IF_WAKER)
		pools_note_account(&waits->pools, thread, sleep, id);
	settle_spans(waits, thread, sleep, id, is_worth_following(waits, sleep, &key));
	for (size_t i = 0; key.verdict == VERDICT_NEVER_IDLE && i < waits->shares.count; i++)
		account_at(&waits->accounts, waits->shares.items[i].account)->needed_ns +=
			waits->shares.items[i].ns;
	if (waits->options.on_wait && sleep->ns >= waits->options.shortest_told) {
		struct explanation explanation;

		explain(waits, thread, sleep, id, &explanation);
		waits->shares.count = 0;
		waits->options.on_wait(waits->options.context, &explanation);
	} else if (!waits->options.on_wait && sleep->is_chosen && sleep->window_ns) {
		bill(waits, thread, sleep, id);
	}
	waits->shares.count = 0;
	retries_learn(thread, sleep);
	thread->sleep.slices = 0;
	if (sleep->late_ns)
		late_timers_bill(waits, thread, sleep);
}

/* Others can follow a sleep before it is known whether that goes on. */
static void assign_for_now(struct waits *waits, struct wait_thread *thread)
{
	const struct sleep *sleep = &thread->sleep;
	struct account_key key = sleep_causes_classify(waits, thread, sleep);
	uint32_t account = accounts_get(&waits->accounts, key);
	struct kept_span *span;

	for (uint64_t number = thread->history.last;
	     number >= sleep->first_span && (span = span_store_at(&waits->spans, number));
	     number = span_store_back(number, span->previous)) {
		if (kept_span_is_sleep(span) && span->start < sleep->end) {
			assign(span, sleep, account, key.cause);
			span->flags |= KEPT_UNSETTLED;
			return;
		}
	}
}

static bool awaits_stack(const struct waits *waits, const struct sleep *sleep)
{
	return !waits->options.live && !sleep->unfinished &&
	       scope_has(waits->scope, FEATURE_STACKS(STACK_OFF_CPU));
}

void sleeps_take(struct waits *waits, struct wait_thread *thread, const struct state_span *span)
{
	struct sleep sleep = sleep_of_span(waits, thread, span);

	late_timers_split(waits, &sleep);
	thread->has_rested |= sleep.ns >= waits->options.long_wait && sleep.state == STATE_SLEEPING;
	if (span->unfinished) {
		sleep.stack = thread->last_stack;
		sleep.variable = thread->last_variable;
	}

	struct kept_span kept = { sleep.start,
				  sleep.end,
				  .lock = sleep.lock,
				  .cpu = span->task->cpu,
				  .prio = span->task->prio,
				  .state = sleep.state };

	if (goes_on(waits, &thread->sleep, &sleep)) {
		thread->sleep = join(waits, &thread->sleep, sleep);
	} else {
		sleeps_settle(waits, thread);
		sleep.first_span = waits->spans.count + 1;
		thread->sleep = sleep;
	}
	retries_judge(waits, thread, &thread->sleep);
	thread->facts_time = 0;

	bool is_final = !may_go_on(&thread->sleep) && !awaits_stack(waits, &thread->sleep);

	span_store_add(&waits->spans, &thread->history, &kept);
	if (!is_final)
		assign_for_now(waits, thread);
	if (sleep.late_ns)
		span_store_add(&waits->spans, &thread->history,
			       &(struct kept_span){ sleep.end, span->end,
						    .account = accounts_plain(&waits->accounts, thread->kind,
									      CAUSE_TIMER_LATE),
						    .state = sleep.state, .flags = KEPT_UNSETTLED });
	if (is_final)
		sleeps_settle(waits, thread);
}

static void note_woken(struct waits *waits, struct wait_thread *thread, struct task *woken)
{
	struct sleep *sleep = &thread->sleep;
	const struct wait_thread *other = engine_thread(waits, woken);

	if (!other || woken->traits.is_kthread)
		return;
	sleep->has_answered |= woken->pid != thread->pid;
	if (other->sleep.end > sleep->end && other->sleep.start + INSTANT < sleep->end)
		sleep->roused = other->row.position + 1;
	sleep->has_roused |= sleep->roused != 0;
}

void sleeps_note_waking(struct waits *waits, struct wait_thread *thread, struct task *woken)
{
	struct sleep *sleep = &thread->sleep;

	if (sleep->slices && woken && may_go_on(sleep) &&
	    !has_run_too_long(sleep, waits->scope->model->now) && retries_take_handover(waits, thread, woken))
		sleeps_settle(waits, thread);
	if (sleep->slices && may_go_on(sleep) && woken && woken->kind == TASK_THREAD)
		note_woken(waits, thread, woken);
	sleep->woke_another = true;
}

void sleeps_note_stack(struct waits *waits, struct wait_thread *thread, const struct stack *stack,
		       const struct profile_stack *entry)
{
	struct sleep *sleep = &thread->sleep;
	uint64_t end = stack->start + stack->ns;

	/* The stack of a thread that is still asleep at the end comes before its span. */
	if (stack->unfinished) {
		thread->last_stack = entry;
		thread->last_variable = accounts_intern(&waits->accounts, stack->variable);
	} else if (sleep->slices && end + SAME_MOMENT >= sleep->end && stack->start < sleep->end) {
		sleep->stack = entry;
		sleep->variable = accounts_intern(&waits->accounts, stack->variable);
		if (may_go_on(sleep))
			assign_for_now(waits, thread);
		else
			sleeps_settle(waits, thread);
	}
}

void sleeps_note_run(struct waits *waits, struct wait_thread *thread, uint64_t end)
{
	if (thread->sleep.slices && (!may_go_on(&thread->sleep) || has_run_too_long(&thread->sleep, end)))
		sleeps_settle(waits, thread);
}

void sleeps_explain(struct waits *waits, struct wait_thread *thread, const struct state_span *span,
		    struct explanation *out)
{
	struct sleep sleep = sleep_of_span(waits, thread, span);

	if (goes_on(waits, &thread->sleep, &sleep))
		sleep = join(waits, &thread->sleep, sleep);
	retries_judge(waits, thread, &sleep);
	explain(waits, thread, &sleep,
		accounts_get(&waits->accounts, sleep_causes_classify(waits, thread, &sleep)), out);
}
