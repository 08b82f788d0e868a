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

static const struct wait_thread *thread_of(const struct waits *waits, struct waker waker)
{
	return (const struct wait_thread *)waits->threads.rows[waker.row];
}

/* Fills in what a thread did in its interval. Returns the sleep that leads further back, if one does. */
static const struct kept_span *examine(const struct waits *waits, struct interval interval, uint32_t lock,
				       struct link *link)
{
	const struct wait_thread *thread = thread_of(waits, interval.waker);
	const struct task *task = thread->row.task;
	const struct kept_span *lead = NULL, *span;
	uint64_t lead_ns = 0, longest_wait = 0, whole = interval.to - interval.from;

	*link = (struct link){ .who = wait_thread_identity(thread),
			       .prio = task ? task->prio : PRIO_DEFAULT,
			       .cpu = interval.waker.cpu };
	link->ns[STATE_RUNNING] = overlap(interval, interval.waker.running_since, interval.to);
	for (uint64_t number = interval.waker.last_span; (span = earlier_in(waits, interval, &number));) {
		uint64_t ns = overlap(interval, span->start, span->end);

		link->ns[span->state] += ns;
		if (span->state == STATE_RUNNABLE && ns > longest_wait) {
			longest_wait = ns;
			link->prio = span->prio;
			link->cpu = span->cpu;
		}
		if (span->flags & KEPT_FOLLOWED && ns > lead_ns) {
			lead = span;
			lead_ns = ns;
		}
	}
	link->ns[STATE_UNKNOWN] += whole - MIN(link_own_ns(link), whole);
	link->on_same_lock = lead && lock && lead->lock == lock;
	if (!lead || (!link->on_same_lock && lead_ns <= whole / 2))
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
	       stall->occupant_count && stall->occupants[0].prio >= stall->prio &&
	       stall->occupants[0].prio <= late->prio && stall->occupants[0].ns > stall->duration / 4;
}

static void explain_late_link(struct waits *waits, struct interval late, struct stall *stall)
{
	uint64_t breakdown[CAUSE_COUNT] = { 0 };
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
	cpu_sums_sort_list(stall);
	stall->chain->late_until = late.to;
	stall->chain->late_cause = cause_largest(breakdown);
}

void chain_trace(struct waits *waits, const struct sleep *sleep, struct stall *stall)
{
	struct interval interval = { sleep->waker, sleep->start, sleep->end }, late = interval;
	struct chain *chain = stall->chain = calloc(1, sizeof(*chain));

	if (!chain) {
		waits->scope->model->out_of_memory = true;
		return;
	}
	chain->convoy = sleep->lock != 0;
	while (chain->length < CHAIN_LIMIT) {
		interval.from = MIN(MAX(interval.from, thread_of(waits, interval.waker)->born), interval.to);

		struct link *link = &chain->links[chain->length++];
		const struct kept_span *lead = examine(waits, interval, sleep->lock, link);

		chain->convoy += link->on_same_lock;
		chain->is_cut = lead;
		if (link_own_ns(link) >= link_own_ns(&chain->links[chain->late])) {
			chain->late = chain->length - 1;
			late = interval;
		}
		if (!lead)
			break;
		interval = (struct interval){ lead->waker, MAX(interval.from, lead->start),
					      MIN(interval.to, lead->end) };
	}
	explain_late_link(waits, late, stall);
	if (is_inversion(stall, &chain->links[chain->late]))
		chain->pattern = PATTERN_PRIORITY_INVERSION;
	else if (chain->convoy >= SMALLEST_CONVOY)
		chain->pattern = PATTERN_LOCK_CONVOY;
}
