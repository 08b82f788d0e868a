#include "analysis/sleep_causes.h"

#include "analysis/jvm_pauses.h"
#include "analysis/known_places.h"
#include "base/text.h"
#include "event/syscalls.h"

static const char *call_name(const struct waits *waits, const struct sleep_facts *facts)
{
	if (facts->syscall < 0 || !waits->names_syscalls)
		return NULL;
	return syscall_name((uint64_t)facts->syscall);
}

bool sleep_causes_is_loop_poll(const struct waits *waits, const struct sleep_facts *facts)
{
	const char *call =
		facts->kind == SLEEP_POLL || facts->flags & SLEEP_IN_POLL ? call_name(waits, facts) : NULL;

	return call && text_starts_with(call, "epoll_");
}

bool sleep_causes_follow_waker(enum cause cause)
{
	return cause == CAUSE_LOCK || cause == CAUSE_CONDITION || cause == CAUSE_SOCKET ||
	       cause == CAUSE_PIPE || cause == CAUSE_CHILD || cause == CAUSE_THREAD;
}

/* This is all that can be said of a sleep without facts. */
static enum cause cause_by_waker(const struct waits *waits, const struct sleep *sleep)
{
	if (sleep->io_wait)
		return CAUSE_IO;
	if (sleep->context & WAKE_NETWORK)
		return CAUSE_SOCKET;
	if (sleep->waker.account || !sleep->was_woken)
		return sleep->lock ? CAUSE_LOCK : sleep->was_woken ? CAUSE_THREAD : CAUSE_UNKNOWN;
	if (sleep->context & WAKE_TIMER)
		return CAUSE_TIMER;
	/* An idle CPU also fires sched_wakeup for a waker on another. */
	if (scope_has(waits->scope, FEATURE_LATE_WAKEUPS) && sleep->context & WAKE_UNKNOWN)
		return CAUSE_UNKNOWN;
	/* The idle task wakes nobody but from an interrupt. */
	return sleep->context & WAKE_ANY_IRQ || sleep->by_idle_task ? CAUSE_INTERRUPT : CAUSE_UNKNOWN;
}

static enum cause cause_by_facts(const struct waits *waits, const struct sleep *sleep)
{
	static const enum cause causes[SLEEP_KIND_COUNT] = {
		[SLEEP_TIMER] = CAUSE_TIMER,
		[SLEEP_SOCKET] = CAUSE_SOCKET,
		[SLEEP_PIPE] = CAUSE_PIPE,
		[SLEEP_FILE] = CAUSE_IO,
		[SLEEP_PAGE_FAULT] = CAUSE_PAGE_FAULT,
		[SLEEP_LOCK] = CAUSE_LOCK,
		[SLEEP_CONDITION] = CAUSE_CONDITION,
		[SLEEP_KERNEL_LOCK] = CAUSE_LOCK,
		[SLEEP_FILE_LOCK] = CAUSE_LOCK,
		[SLEEP_CHILD] = CAUSE_CHILD,
		[SLEEP_MEMORY] = CAUSE_MEMORY,
		[SLEEP_STOPPED] = CAUSE_STOPPED,
	};
	enum cause cause = sleep->facts.kind < SLEEP_KIND_COUNT ? causes[sleep->facts.kind] : CAUSE_UNKNOWN;

	return cause ? cause : cause_by_waker(waits, sleep);
}

/* PostgreSQL waits for its locks in a poll of a signalfd, and the holder sends the signal. */
static bool is_lock_by_signal(const struct waits *waits, const struct wait_thread *thread,
			      const struct sleep *sleep)
{
	const char *object = accounts_text(&waits->accounts, sleep->facts.object);

	return sleep->facts.kind == SLEEP_EVENT_FD && sleep->by_twin && thread->has_clients && object &&
	       strcmp(object, "signalfd") == 0;
}

static enum verdict judge_condition(const struct wait_thread *thread, const struct sleep *sleep)
{
	if (sleep->is_retried || sleep->by_twin)
		return VERDICT_IDLE_IF_WAKER;
	/* A main thread that waits for its workers, and a pool that waits for work, have nothing else to do.
	 */
	if (!sleep->waker.account || pools_is_parked(thread, sleep) ||
	    wait_thread_identity(thread).tid == thread->pid)
		return VERDICT_IDLE;
	return sleep->stack || sleep->owes_answer ? VERDICT_IDLE_IF_WAKER : VERDICT_GUESSED_IDLE;
}

static enum verdict judge_with_facts(const struct wait_thread *thread, const struct sleep *sleep,
				     enum cause cause)
{
	uint16_t flags = sleep->facts.flags;
	bool is_in_poll = sleep->facts.kind == SLEEP_POLL || flags & SLEEP_IN_POLL;

	/* Go polls on whichever thread has nothing to run, and no goroutine's wait need match that. */
	if (is_in_poll && thread->runs_goroutines)
		return VERDICT_IDLE;
	if (flags & (SLEEP_WRITING | SLEEP_CONNECTED))
		return VERDICT_NEVER_IDLE;
	if (cause == CAUSE_CONDITION)
		return judge_condition(thread, sleep);
	if (is_in_poll)
		return VERDICT_IDLE;
	if (thread->has_polled && !thread->runs_goroutines && sleep->facts.kind != SLEEP_SIGNAL)
		return VERDICT_IDLE_UNLESS_LOOP;
	return cause == CAUSE_PIPE || (cause == CAUSE_SOCKET && !(flags & SLEEP_SERVING))
		       ? VERDICT_IDLE_IF_WAKER
		       : VERDICT_IDLE;
}

static enum verdict judge(const struct wait_thread *thread, const struct sleep *sleep, enum cause cause)
{
	bool is_kthread = thread->kind->first.is_kthread;

	if (sleep->section || cause == CAUSE_LOCK || cause == CAUSE_IO || cause == CAUSE_PAGE_FAULT ||
	    cause == CAUSE_MEMORY)
		return VERDICT_NEVER_IDLE;
	/* Some kernel threads wait for work uninterruptibly, and others are parked. */
	if (is_kthread)
		return VERDICT_IDLE;
	if (sleep->state == STATE_BLOCKED || cause == CAUSE_STOPPED)
		return VERDICT_NEVER_IDLE;
	if (sleep->has_facts)
		return judge_with_facts(thread, sleep, cause);
	return cause == CAUSE_TIMER ? VERDICT_IDLE : VERDICT_GUESSED_IDLE;
}

static void take_facts(struct waits *waits, const struct wait_thread *thread, const struct sleep *sleep,
		       struct account_key *key)
{
	const struct sleep_facts *facts = &sleep->facts;

	key->cause = (uint16_t)cause_by_facts(waits, sleep);
	if (sleep->is_retried)
		key->flags |= ACCOUNT_RETRIED;
	else if (facts->kind == SLEEP_CONDITION && sleep->context & WAKE_TIMER && !sleep->waker.account &&
		 !pools_is_parked(thread, sleep))
		key->flags |= ACCOUNT_TIMED_OUT;
	/* Short sleeps on a lock have no facts, and belong with the long ones. */
	if (facts->kind == SLEEP_LOCK || facts->kind == SLEEP_CONDITION) {
		key->object = facts->kind == SLEEP_LOCK ? sleep->variable : 0;
		return;
	}
	/* It does not matter in which call a thread was stopped. */
	if (facts->kind == SLEEP_STOPPED) {
		key->object = facts->object;
		return;
	}
	if (is_lock_by_signal(waits, thread, sleep)) {
		key->cause = CAUSE_LOCK;
		key->flags |= ACCOUNT_GUESSED;
		return;
	}
	key->object = facts->object;
	key->device = facts->device;
	key->call = accounts_intern(&waits->accounts, call_name(waits, facts));
	key->flags |= facts->flags & (SLEEP_ONGOING - 1);
	if (facts->kind == SLEEP_POLL)
		key->flags |= SLEEP_IN_POLL;
}

struct account_key sleep_causes_classify(struct waits *waits, const struct wait_thread *thread,
					 const struct sleep *sleep)
{
	struct account_key key = { .kind = thread->kind->id,
				   .stack = sleep->stack,
				   .flags = sleep->section ? ACCOUNT_IN_SECTION : 0 };
	enum place place = known_place_of(&waits->meanings, &waits->stack_log.profile, sleep->stack);

	if (sleep->has_facts)
		take_facts(waits, thread, sleep, &key);
	else
		key.cause = (uint16_t)cause_by_waker(waits, sleep);
	if (!sleep->has_facts && sleep->was_woken && key.cause != CAUSE_LOCK &&
	    scope_has(waits->scope, FEATURE_SLEEP_FACTS))
		key.flags |= ACCOUNT_BRIEF;
	if ((place == PLACE_LOCK || place == PLACE_GIL) && key.cause != CAUSE_IO &&
	    key.cause != CAUSE_PAGE_FAULT && key.cause != CAUSE_MEMORY)
		key = (struct account_key){ .kind = key.kind,
					    .stack = key.stack,
					    .cause = CAUSE_LOCK,
					    .flags = key.flags & ACCOUNT_IN_SECTION };
	/* Any line can lose the GIL, so the waiter's stack would only split one finding into many. */
	if (place == PLACE_GIL && key.cause == CAUSE_LOCK) {
		key.stack = NULL;
		key.object = accounts_intern(&waits->accounts, "the GIL");
	}
	if (key.cause == CAUSE_UNKNOWN || key.cause == CAUSE_INTERRUPT || key.cause == CAUSE_THREAD ||
	    key.cause == CAUSE_TIMER)
		key.flags |= sleep->state == STATE_BLOCKED ? ACCOUNT_BLOCKED : ACCOUNT_ASLEEP;
	if (key.cause == CAUSE_UNKNOWN && key.flags & ACCOUNT_ASLEEP && thread->kind->first.is_kthread)
		key.flags |= SLEEP_SERVING;
	key.verdict = (uint16_t)judge(thread, sleep, key.cause);
	if ((place == PLACE_PARKING || place == PLACE_SPARE) && !sleep->section &&
	    key.verdict != VERDICT_NEVER_IDLE)
		key.verdict = VERDICT_IDLE;
	else if (place == PLACE_BACK_OFF && key.cause == CAUSE_TIMER)
		key.verdict = VERDICT_NEVER_IDLE;
	jvm_pauses_classify(waits, thread, sleep, &key);
	return key;
}
