#include "analysis/retries.h"

#include "base/clock.h"

/* A thread that keeps asking at least this often is trying to get a lock, and not parked. */
#define LONGEST_RETRY (20 * NS_PER_MS)

/* A timer's wait can look like a retry by chance, so it takes several, or one handover, to be sure. */
enum {
	SURE = 3,
	SUREST = 8
};

bool retries_has_short_slices(const struct sleep *sleep)
{
	return sleep->longest_slice <= LONGEST_RETRY;
}

/* Whether the thread, as it was after that span, had not slept between those times. */
static bool has_worked(const struct waits *waits, uint64_t last_span, uint64_t from, uint64_t to)
{
	const struct kept_span *span;

	for (uint64_t number = last_span; (span = span_store_at(&waits->spans, number)) && span->end > from;
	     number = span_store_back(number, span->previous))
		if (kept_span_is_sleep(span) && span->start < to && span->end > from + INSTANT)
			return false;
	return true;
}

/* A timer that is due wakes someone. A last slice without facts can be any wait, unless a holder ends it. */
bool retries_is_retry(const struct waits *waits, const struct sleep *earlier, const struct sleep *later)
{
	return !earlier->woke_another && (later->has_facts || earlier->retries ||
					  (later->waker.account && has_worked(waits, later->waker.last_span,
									      earlier->start, earlier->end)));
}

static bool is_own_evidence(const struct sleep *sleep)
{
	return sleep->is_handed_over ||
	       (sleep->retries && 2 * sleep->retries >= sleep->slices - 1 && !(sleep->context & WAKE_TIMER));
}

static bool is_known_lock(const struct wait_thread *thread, const struct sleep *sleep)
{
	return thread->guessed_lock.evidence >= SURE &&
	       thread->guessed_lock.condition == retries_condition_of(&sleep->facts);
}

static bool shares_lock(const struct wait_thread *thread, const struct wait_thread *other,
			const struct sleep *sleep)
{
	return other != thread &&
	       (is_known_lock(other, sleep) ||
		(is_known_lock(thread, sleep) && other->row.position == thread->guessed_lock.holder));
}

/* Finds a running thread that uses the same lock. If that has only timed out too, it leads to the holder. */
static struct waker find_rival(struct waits *waits, const struct wait_thread *thread,
			       const struct sleep *sleep)
{
	struct task *oldest = NULL;

	for (size_t cpu = 0; cpu < waits->scope->model->cpu_capacity; cpu++) {
		struct task *task = model_current(waits->scope->model, cpu);

		if (!task || task->kind != TASK_THREAD || task->pid != thread->pid ||
		    (oldest && oldest->since <= task->since))
			continue;

		const struct wait_thread *other = engine_thread(waits, task);

		if (other && shares_lock(thread, other, sleep))
			oldest = task;
	}
	return engine_waker(waits, oldest);
}

void retries_judge(struct waits *waits, const struct wait_thread *thread, struct sleep *sleep)
{
	sleep->is_retried = false;
	if (sleep->facts.kind != SLEEP_CONDITION || !retries_has_short_slices(sleep))
		return;

	bool timed_out = sleep->context & WAKE_TIMER;

	if (timed_out && !sleep->waker.account)
		sleep->waker = find_rival(waits, thread, sleep);
	sleep->is_retried =
		sleep->waker.account && (timed_out || is_known_lock(thread, sleep) || is_own_evidence(sleep));
}

/* A thread that wants the GIL times out, asks the holder to let go, and wakes it once it has the GIL. */
bool retries_take_handover(struct waits *waits, struct wait_thread *thread, struct task *woken)
{
	struct sleep *sleep = &thread->sleep;

	if (sleep->facts.kind != SLEEP_CONDITION || sleep->woke_another || !retries_has_short_slices(sleep) ||
	    woken->pid != thread->pid)
		return false;

	const struct wait_thread *holder = engine_thread(waits, woken);
	bool runs = woken->state == STATE_RUNNING;

	if (!holder || (!runs && holder->run_end < sleep->end) ||
	    !has_worked(waits, holder->history.last, sleep->start, sleep->end))
		return false;
	sleep->waker = (struct waker){ holder->history.last, runs ? woken->since : waits->scope->model->now,
				       accounts_plain(&waits->accounts, holder->kind, CAUSE_RUNNING),
				       holder->row.position, woken->cpu };
	return sleep->is_retried = sleep->is_handed_over = true;
}

void retries_learn(struct wait_thread *thread, const struct sleep *sleep)
{
	if (sleep->facts.kind != SLEEP_CONDITION)
		return;

	struct guessed_lock *lock = &thread->guessed_lock;
	uint64_t condition = retries_condition_of(&sleep->facts);
	bool is_evidence = sleep->is_retried && is_own_evidence(sleep);
	uint32_t weight = sleep->is_handed_over ? SURE : 1;

	if (is_evidence && !lock->evidence)
		lock->condition = condition;
	if (condition != lock->condition)
		lock->evidence -= is_evidence;
	else if (!retries_has_short_slices(sleep))
		lock->evidence = 0;
	else if (is_evidence)
		*lock = (struct guessed_lock){ condition, sleep->waker.row,
					       MIN(lock->evidence + weight, SUREST) };
	else if (sleep->has_roused && !sleep->is_retried && lock->evidence)
		lock->evidence--;
}
