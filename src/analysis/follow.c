#include "analysis/follow.h"

#include "analysis/cpu_sums.h"

/* A bit that no key of a CPU's block has. */
#define THREAD_BLOCK (UINT64_C(1) << 63)

enum {
	DEEPEST_CHAIN = 256,
	DEEPEST_LIVE_CHAIN = 16,
	LONGEST_RAW_LIST = 256
};

/* The time of one thread that is being explained. */
struct trail {
	struct waits *waits;
	struct thread_kind *kind;
	unsigned depth;
	uint64_t from;
};

/* NOLINTBEGIN(misc-no-recursion): the depth is limited by DEEPEST_CHAIN. */
static void follow(struct trail trail, struct waker waker, uint64_t to);

static struct thread_kind *kind_of_account(const struct waits *waits, uint32_t account)
{
	return kind_at(&waits->accounts, account_at(&waits->accounts, account)->key.kind);
}

static void add_unknown(struct trail trail, uint64_t from, uint64_t to)
{
	if (to > from)
		shares_add(&trail.waits->shares,
			   accounts_plain(&trail.waits->accounts, trail.kind, CAUSE_UNKNOWN), to - from);
}

static void add_running(struct waits *waits, uint32_t account, uint16_t cpu, uint64_t from, uint64_t to)
{
	struct detours taken = activities_detours(&waits->activities, cpu, from, to);
	uint64_t elsewhere = taken.irq_ns + taken.steal_ns + taken.memory_ns;

	shares_add(&waits->shares, account, to - from - elsewhere);
	if (!elsewhere)
		return;

	struct thread_kind *kind = kind_of_account(waits, account);

	shares_add(&waits->shares, accounts_plain(&waits->accounts, kind, CAUSE_IRQ), taken.irq_ns);
	shares_add(&waits->shares, accounts_plain(&waits->accounts, kind, CAUSE_STEAL), taken.steal_ns);
	shares_add(&waits->shares, accounts_plain(&waits->accounts, kind, CAUSE_MEMORY), taken.memory_ns);
}

static void add_queued(struct waits *waits, const struct kept_span *span, uint64_t from, uint64_t to)
{
	struct thread_kind *kind = kind_of_account(waits, span->account);
	size_t first = waits->shares.count;

	cpu_sums_add_queued(waits, span, from, to);
	if (waits->shares.count - first > 2)
		shares_compact(&waits->shares, first);
	for (size_t i = first; i < waits->shares.count; i++) {
		struct account_key key = account_at(&waits->accounts, waits->shares.items[i].account)->key;

		key.kind = kind->id;
		waits->shares.items[i].account = key.behind
							 ? accounts_get(&waits->accounts, key)
							 : accounts_plain(&waits->accounts, kind, key.cause);
	}
}

static void add_span(struct trail trail, const struct kept_span *span, uint64_t to)
{
	struct waits *waits = trail.waits;

	waits->steps++;
	trail.from = MAX(trail.from, span->start);
	if (span->state == STATE_RUNNING) {
		add_running(waits, span->account, span->cpu, trail.from, to);
	} else if (span->flags & KEPT_QUEUED) {
		add_queued(waits, span, trail.from, to);
	} else if (span->flags & KEPT_FOLLOWED &&
		   trail.depth < (waits->options.live ? DEEPEST_LIVE_CHAIN : DEEPEST_CHAIN)) {
		follow(trail, span->waker, to);
	} else {
		ledger_add(waits->accounts.ledger, LEFT_OUT_LONG_CHAINS, !!(span->flags & KEPT_FOLLOWED));
		shares_add(&waits->shares, span->account, to - trail.from);
	}
}

/* Goes back from span `number`. It is summed span by span if it is `inside`, the block being worked out. */
static void walk(struct trail trail, uint64_t number, uint64_t to, uint64_t inside)
{
	struct waits *waits = trail.waits;
	size_t first = waits->shares.count, compacted = 0;
	const struct kept_span *span;

	while (to > trail.from && (span = span_store_at(&waits->spans, number)) && span->end > trail.from) {
		uint64_t skipped_to = span_store_back(number, span->skip);
		const struct kept_span *before = span_store_at(&waits->spans, skipped_to);

		if (span->start >= to) {
			number = before && before->end >= to ? skipped_to
							     : span_store_back(number, span->previous);
			continue;
		}
		add_unknown(trail, span->end, to);
		if (before && before->end >= trail.from && span->end <= to && number != inside &&
		    !(span->flags & KEPT_UNSETTLED)) {
			size_t block = waits->shares.count;

			if (!shares_add_cached(&waits->shares, THREAD_BLOCK | number)) {
				walk((struct trail){ waits, trail.kind, trail.depth, before->end }, number,
				     span->end, number);
				shares_cache(&waits->shares, block, THREAD_BLOCK | number);
			}
			to = before->end;
			number = skipped_to;
		} else {
			add_span(trail, span, MIN(to, span->end));
			to = MAX(span->start, trail.from);
			number = span_store_back(number, span->previous);
		}
		if (waits->shares.count - first > 2 * compacted + LONGEST_RAW_LIST) {
			shares_compact(&waits->shares, first);
			compacted = waits->shares.count - first;
		}
	}
	if (to > trail.from && number && !span_store_at(&waits->spans, number))
		ledger_add(waits->accounts.ledger, LEFT_OUT_OLD_STATES, 1);
	add_unknown(trail, trail.from, to);
}

static void follow(struct trail trail, struct waker waker, uint64_t to)
{
	uint64_t running_from = MIN(MAX(waker.running_since, trail.from), to);

	trail.kind = kind_of_account(trail.waits, waker.account);
	trail.depth++;
	if (running_from < to)
		add_running(trail.waits, waker.account, waker.cpu, running_from, to);
	walk(trail, waker.last_span, running_from, 0);
}
/* NOLINTEND(misc-no-recursion) */

void follow_waker(struct waits *waits, struct waker waker, uint64_t from, uint64_t to)
{
	if (from < to)
		follow((struct trail){ .waits = waits, .from = from }, waker, to);
}
