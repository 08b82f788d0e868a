#include "analysis/chain.h"

#include "analysis/cpu_sums.h"

enum {
	SMALLEST_CONVOY = 3
};

/* The time in which a chain was waiting for one of its threads. */
struct interval {
	struct waker waker;
	uint64_t from;
	uint64_t to;
};

/* Returns the next earlier span that overlaps the interval, and moves *number on; NULL after the last. */
static const struct kept_span *earlier_in(const struct waits *waits, struct interval interval,
					  uint64_t *number)
{
	for (const struct kept_span *span;
	     (span = span_store_at(&waits->spans, *number)) && span->end > interval.from;) {
		*number = span_store_back(*number, span->previous);
		if (span->start < interval.to)
			return span;
	}
	return NULL;
}

static uint64_t overlap(struct interval interval, uint64_t start, uint64_t end)
{
	return MAX(MIN(end, interval.to), MAX(start, interval.from)) - MAX(start, interval.from);
}

/* All the intervals of one thread, the latest first. A zeroed struct is empty. */
struct intervals {
	struct interval *items;
	size_t count;
	size_t capacity;
};

static void add_interval(struct waits *waits, struct intervals *intervals, struct interval interval)
{
	if (ARRAY_RESERVE(intervals->items, intervals->capacity, intervals->count + 1))
		intervals->items[intervals->count++] = interval;
	else
		waits->scope->model->out_of_memory = true;
}

static const struct wait_thread *thread_of(const struct waits *waits, struct waker waker)
{
	return (const struct wait_thread *)waits->threads.rows[waker.row];
}

/* A vote by time, which finds the waker of most of a thread's sleeping if there is one. */
struct vote {
	uint32_t row;
	uint64_t lead;
	uint64_t longest_wait;
};

static void cast_vote(struct vote *vote, uint32_t row, uint64_t ns)
{
	if (row == vote->row) {
		vote->lead += ns;
	} else if (ns > vote->lead) {
		vote->row = row;
		vote->lead = ns - vote->lead;
	} else {
		vote->lead -= ns;
	}
}

static void add_to_link(const struct waits *waits, struct interval interval, struct link *link,
			struct vote *vote)
{
	uint64_t known = overlap(interval, interval.waker.running_since, interval.to);
	const struct kept_span *span;

	link->ns[STATE_RUNNING] += known;
	for (uint64_t number = interval.waker.last_span; (span = earlier_in(waits, interval, &number));) {
		uint64_t ns = overlap(interval, span->start, span->end);

		link->ns[span->state] += ns;
		known += ns;
		if (span->state == STATE_RUNNABLE && ns > vote->longest_wait) {
			vote->longest_wait = ns;
			link->prio = span->prio;
			link->cpu = span->cpu;
		}
		if (span->flags & KEPT_FOLLOWED)
			cast_vote(vote, span->waker.row, ns);
	}
	link->ns[STATE_UNKNOWN] += interval.to - interval.from - MIN(known, interval.to - interval.from);
}

/* Fills in what a thread did in its intervals. `next` gets those of the thread that the chain goes on to. */
static void examine(struct waits *waits, const struct intervals *intervals, uint32_t lock, struct link *link,
		    struct intervals *next)
{
	const struct wait_thread *thread = thread_of(waits, intervals->items->waker);
	const struct interval *end = intervals->items + intervals->count;
	uint64_t passed_on[STATE_COUNT] = { 0 }, passed_ns = 0, lock_ns = 0;
	const struct kept_span *span;
	struct vote vote = { 0 };

	*link = (struct link){ .who = wait_thread_identity(thread),
			       .prio = (int16_t)(thread->row.task ? thread->row.task->prio : PRIO_DEFAULT),
			       .cpu = intervals->items->waker.cpu };
	for (const struct interval *each = intervals->items; each < end; each++)
		add_to_link(waits, *each, link, &vote);
	for (const struct interval *each = intervals->items; each < end; each++) {
		for (uint64_t number = each->waker.last_span; (span = earlier_in(waits, *each, &number));) {
			uint64_t ns = overlap(*each, span->start, span->end);

			if (!(span->flags & KEPT_FOLLOWED) || span->waker.row != vote.row)
				continue;
			add_interval(waits, next,
				     (struct interval){ span->waker, MAX(each->from, span->start),
							MIN(each->to, span->end) });
			passed_on[span->state] += ns;
			passed_ns += ns;
			lock_ns += lock && span->lock == lock ? ns : 0;
		}
	}
	link->on_same_lock = lock_ns > passed_ns / 2;
	if (!link->on_same_lock && passed_ns <= link_own_ns(link) / 2)
		next->count = 0;
	for (size_t state = 0; next->count && state < STATE_COUNT; state++)
		link->ns[state] -= passed_on[state];
}

/*
 * A thread of lower priority kept the sleeper waiting, and was itself kept from its CPU by one that the
 * sleeper would not have had to wait for.
 */
static bool is_inversion(const struct stall *stall, const struct link *late)
{
	return late->prio > stall->prio && late->ns[STATE_RUNNABLE] > stall->duration / 2 &&
	       stall->occupant_count && stall->occupants[0].prio >= stall->prio &&
	       stall->occupants[0].prio <= late->prio && stall->occupants[0].ns > stall->duration / 4;
}

/* A futex or a bare wakeup can hide a lock. A socket, a pipe, a child or a runtime's pause has no holder. */
static bool may_have_holder(const struct account_key *key)
{
	return key->cause == CAUSE_LOCK || key->cause == CAUSE_THREAD ||
	       (key->cause == CAUSE_CONDITION && !key->object);
}

static void add_cpu_waits(struct waits *waits, struct interval late, struct stall *stall,
			  uint64_t breakdown[CAUSE_COUNT])
{
	size_t first = waits->shares.count;
	const struct kept_span *span;

	for (uint64_t number = late.waker.last_span; (span = earlier_in(waits, late, &number));
	     waits->shares.count = first) {
		uint64_t from = MAX(span->start, late.from), to = MIN(span->end, late.to);

		if (span->flags & KEPT_QUEUED) {
			cpu_sums_add_queued(waits, span, from, to);
			cpu_sums_list(waits, span->cpu, from, to, stall);
		} else if (span->state == STATE_RUNNABLE) {
			shares_add(&waits->shares, span->account, to - from);
		}
		for (size_t i = first; i < waits->shares.count; i++)
			breakdown[account_at(&waits->accounts, waits->shares.items[i].account)->key.cause] +=
				waits->shares.items[i].ns;
	}
}

static void explain_late_link(struct waits *waits, const struct intervals *late, struct stall *stall)
{
	uint64_t breakdown[CAUSE_COUNT] = { 0 };
	struct chain *chain = stall->chain;

	for (size_t i = 0; i < late->count; i++)
		add_cpu_waits(waits, late->items[i], stall, breakdown);
	cpu_sums_sort_list(stall);
	chain->late_until = late->items->to;
	chain->late_cause = cause_largest(breakdown);
	if (!may_have_holder(&account_at(&waits->accounts, stall->account)->key))
		return;
	if (is_inversion(stall, &chain->links[chain->late]))
		chain->pattern = PATTERN_PRIORITY_INVERSION;
	else if (chain->convoy >= SMALLEST_CONVOY)
		chain->pattern = PATTERN_LOCK_CONVOY;
}

void chain_trace(struct waits *waits, const struct sleep *sleep, struct stall *stall)
{
	struct chain *chain = stall->chain = calloc(1, sizeof(*chain));
	struct intervals links[CHAIN_LIMIT + 1] = { 0 };

	if (!chain) {
		waits->scope->model->out_of_memory = true;
		return;
	}
	add_interval(waits, links, (struct interval){ sleep->waker, sleep->start, sleep->end });
	chain->convoy = sleep->lock != 0;
	for (uint32_t i = 0; i < CHAIN_LIMIT && links[i].count; chain->length = ++i) {
		examine(waits, &links[i], sleep->lock, &chain->links[i], &links[i + 1]);
		chain->convoy += chain->links[i].on_same_lock;
		if (link_own_ns(&chain->links[i]) >= link_own_ns(&chain->links[chain->late]))
			chain->late = i;
	}
	chain->is_cut = links[CHAIN_LIMIT].count;
	if (chain->length)
		explain_late_link(waits, &links[chain->late], stall);
	for (size_t i = 0; i < ARRAY_SIZE(links); i++)
		free(links[i].items);
}
