#include "analysis/cpu_sums.h"

#include "base/clock.h"
#include "base/text.h"

/* Without the throttle clock, a longer wait for an idle CPU could as well be a quota. */
#define LONGEST_CREDIBLE_WAKE NS_PER_MS

enum {
	SMALLEST_BLOCK = 8,
	BLOCK_GROWTH = 4,
	BLOCK_LEVELS = 8,
	FEWEST_DEFERRED = 2,
	CPUS_WITH_LOGS = 256 /* The logs of more would take too much memory. */
};

static bool serves_interrupts(const struct identity *who)
{
	return who->is_kthread &&
	       (text_starts_with(who->comm.text, "ksoftirqd/") ||
		text_starts_with(who->comm.text, "ktimers/") || text_starts_with(who->comm.text, "irq/"));
}

static uint32_t nobodys(struct waits *waits, enum cause cause)
{
	return accounts_plain(&waits->accounts, kind_at(&waits->accounts, 0), cause);
}

static uint32_t account_of_occupant(struct waits *waits, struct wait_thread *thread,
				    const struct sched_slice *slice)
{
	struct thread_kind *kind = thread->kind;

	if (thread->occupying && thread->occupying_prio == slice->prio)
		return thread->occupying;
	if (!thread->occupying && !kind->occupants++)
		kind->first_occupant = slice->tid;
	thread->occupying_prio = slice->prio;

	enum cause cause = slice->prio < PRIO_FIRST_NORMAL ? CAUSE_REALTIME : CAUSE_CONTENTION;

	if (serves_interrupts(&kind->first))
		cause = CAUSE_IRQ;
	return thread->occupying =
		       accounts_get(&waits->accounts, (struct account_key){ .behind = kind->id,
									    .prio = slice->prio,
									    .cause = (uint16_t)cause });
}

static struct wait_thread *occupant_of(struct waits *waits, const struct sched_slice *slice)
{
	return slice->tid && slice->tid < TID_LOST ? engine_thread_of_slice(waits, slice) : NULL;
}

static void add_slice(struct waits *waits, uint16_t cpu, const struct sched_slice *slice, uint64_t from,
		      uint64_t to)
{
	struct detours taken = activities_detours(&waits->activities, cpu, from, to);
	uint64_t ns = to - from - taken.irq_ns - taken.steal_ns;
	struct wait_thread *thread = ns ? occupant_of(waits, slice) : NULL;

	waits->steps++;
	if (UNLIKELY(ns != to - from)) {
		shares_add(&waits->shares, nobodys(waits, CAUSE_IRQ), taken.irq_ns);
		shares_add(&waits->shares, nobodys(waits, CAUSE_STEAL), taken.steal_ns);
	}
	if (thread)
		shares_add(&waits->shares, account_of_occupant(waits, thread, slice), ns);
	else
		shares_add(&waits->shares, slice->tid ? 0 : nobodys(waits, CAUSE_WAKE_FROM_IDLE), ns);
}

static uint64_t block_size(unsigned level)
{
	return (uint64_t)SMALLEST_BLOCK << (2 * level);
}

/* Adds the block of slices that ends where slice `end` begins. */
/* NOLINTNEXTLINE(misc-no-recursion): it goes no deeper than BLOCK_LEVELS. */
static void add_block(struct waits *waits, uint16_t cpu, uint64_t end, unsigned level)
{
	const struct cpu_state *state = waits->scope->model->cpus[cpu];
	uint64_t key = (uint64_t)cpu << 48 | end | level;
	size_t first = waits->shares.count;

	waits->steps++;
	if (shares_add_cached(&waits->shares, key))
		return;
	for (uint64_t i = 0; level && i < BLOCK_GROWTH; i++)
		add_block(waits, cpu, end - i * block_size(level - 1), level - 1);
	for (uint64_t i = end - SMALLEST_BLOCK; !level && i < end; i++)
		add_slice(waits, cpu, RING_AT(&state->slices, i), RING_AT(&state->slices, i)->start,
			  MAX(RING_AT(&state->slices, i + 1)->start, RING_AT(&state->slices, i)->start));
	shares_cache(&waits->shares, first, key);
}

/* Returns one more than the level of the largest block that ends at `end` and begins at `from` or later. */
static unsigned levels_that_fit(const struct cpu_state *cpu, uint64_t end, uint64_t from)
{
	unsigned level = 0;

	while (level < BLOCK_LEVELS && end % block_size(level) == 0 &&
	       end - RING_FIRST(&cpu->slices) >= block_size(level) &&
	       RING_AT(&cpu->slices, end - block_size(level))->start >= from)
		level++;
	return level;
}

/* Returns the index of the first slice that begins at that time or later. */
static uint64_t slice_after(const struct cpu_state *cpu, uint64_t time)
{
	uint64_t oldest = RING_FIRST(&cpu->slices), end = cpu->slices.count, step = 1;

	/* The time is mostly recent, so the search widens from the end. */
	while (end - oldest >= step && RING_AT(&cpu->slices, end - step)->start >= time) {
		end -= step;
		step *= 2;
	}

	uint64_t low = end - MIN(step - 1, end - oldest);

	return low + PARTITION_POINT(i, end - low, RING_AT(&cpu->slices, low + i)->start < time);
}

void cpu_sums_add(struct waits *waits, uint16_t number, uint64_t from, uint64_t to)
{
	struct model *model = waits->scope->model;
	const struct cpu_state *cpu = model_current(model, number) ? model->cpus[number] : NULL;

	for (uint64_t end = cpu ? slice_after(cpu, to) : 0;
	     cpu && to > from && end > RING_FIRST(&cpu->slices);) {
		bool is_at_edge = end < cpu->slices.count && RING_AT(&cpu->slices, end)->start == to;
		unsigned levels = is_at_edge ? levels_that_fit(cpu, end, from) : 0;

		if (levels)
			add_block(waits, number, end, levels - 1);
		end -= levels ? block_size(levels - 1) : 1;

		uint64_t start = MIN(MAX(RING_AT(&cpu->slices, end)->start, from), to);

		if (!levels)
			add_slice(waits, number, RING_AT(&cpu->slices, end), start, to);
		to = start;
	}
	if (to > from && cpu && RING_FIRST(&cpu->slices))
		ledger_add(waits->accounts.ledger, LEFT_OUT_OLD_SLICES, 1);
	shares_add(&waits->shares, 0, to - MIN(from, to));
}

/* Makes unknown the idle time, in the shares from `first` on, that cannot be the CPU's waking. */
static void judge_idle_time(struct waits *waits, const struct kept_span *span, size_t first)
{
	uint32_t idle = nobodys(waits, CAUSE_WAKE_FROM_IDLE);
	bool knows_quotas = scope_has(waits->scope, FEATURE_THROTTLING);

	if (span->flags & KEPT_WAKING && knows_quotas)
		return;
	shares_compact(&waits->shares, first);
	for (struct share *share = waits->shares.items + first;
	     share < waits->shares.items + waits->shares.count; share++)
		if (share->account == idle &&
		    (!(span->flags & KEPT_WAKING) || share->ns > LONGEST_CREDIBLE_WAKE))
			share->account = 0;
}

void cpu_sums_add_queued(struct waits *waits, const struct kept_span *span, uint64_t from, uint64_t to)
{
	size_t first = waits->shares.count;

	cpu_sums_add(waits, span->cpu, from, to);
	judge_idle_time(waits, span, first);
}

/* Returns 0 unless that part of the slice was wholly an ordinary thread's. */
static uint32_t ordinary_account(struct waits *waits, uint16_t cpu, const struct sched_slice *slice,
				 uint64_t end)
{
	struct detours taken = activities_detours(&waits->activities, cpu, slice->start, end);
	struct wait_thread *thread = !taken.irq_ns && !taken.steal_ns && end - slice->start <= UINT32_MAX
					     ? occupant_of(waits, slice)
					     : NULL;
	uint32_t account = thread ? account_of_occupant(waits, thread, slice) : 0;

	return account_at(&waits->accounts, account)->key.cause == CAUSE_CONTENTION ? account : 0;
}

static void log_slice(struct waits *waits, uint16_t cpu, uint64_t index)
{
	const struct cpu_state *state = waits->scope->model->cpus[cpu];
	const struct sched_slice *slice = RING_AT(&state->slices, index);
	uint64_t end = RING_AT(&state->slices, index + 1)->start;

	queue_log_add(&waits->queues[cpu], ordinary_account(waits, cpu, slice, end),
		      (uint32_t)(end - slice->start));
}

/* Returns whether the slices [first, end) can be deferred. */
static bool log_slices(struct waits *waits, uint16_t cpu, uint64_t first, uint64_t end)
{
	uint64_t oldest = RING_FIRST(&waits->scope->model->cpus[cpu]->slices);

	if (end < first + FEWEST_DEFERRED || (oldest && first < oldest + QUEUE_LOG_CATCH_UP) ||
	    cpu >= CPUS_WITH_LOGS || !ARRAY_RESERVE(waits->queues, waits->queue_capacity, cpu + 1U))
		return false;
	for (uint64_t i = queue_log_prepare(&waits->queues[cpu], &waits->accounts, first, end); i < end; i++)
		log_slice(waits, cpu, i);
	return queue_log_is_ordinary(&waits->queues[cpu], first, end);
}

void cpu_sums_add_deferring(struct waits *waits, const struct kept_span *span, uint64_t from, uint64_t to,
			    uint32_t account)
{
	const struct model *model = waits->scope->model;
	const struct cpu_state *cpu = model_current(model, span->cpu) ? model->cpus[span->cpu] : NULL;
	uint64_t first = cpu ? slice_after(cpu, from) : 0, end = cpu ? slice_after(cpu, to) : 0;
	uint32_t tail = 0;

	/* The last slice goes on past the wait, or is not known to have ended. */
	if (!first || !end-- || !log_slices(waits, span->cpu, first - 1, end) ||
	    !(tail = ordinary_account(waits, span->cpu, RING_AT(&cpu->slices, end), to))) {
		cpu_sums_add_queued(waits, span, from, to);
		return;
	}
	queue_log_defer(
		&waits->queues[span->cpu], &waits->accounts,
		(struct deferred_wait){ first, end, account,
					.head_ns = (uint32_t)(RING_AT(&cpu->slices, first)->start - from),
					.tail_ns = (uint32_t)(to - RING_AT(&cpu->slices, end)->start),
					.tail_account = tail });
	shares_add(&waits->shares, nobodys(waits, CAUSE_CONTENTION), to - from);
}

static int compare_ids(const void *left, const void *right)
{
	const struct cpu_occupant *a = left, *b = right;

	return a->who.tid != b->who.tid ? COMPARE(a->who.tid, b->who.tid)
					: COMPARE(a->who.generation, b->who.generation);
}

static void merge_occupants(struct stall *stall)
{
	size_t kept = 0;

	if (stall->occupant_count > 1)
		qsort(stall->occupants, stall->occupant_count, sizeof(*stall->occupants), compare_ids);
	for (const struct cpu_occupant *next = stall->occupants;
	     next < stall->occupants + stall->occupant_count; next++) {
		struct cpu_occupant *last = kept ? &stall->occupants[kept - 1] : NULL;

		if (last && compare_ids(last, next) == 0) {
			last->ns += next->ns;
			last->prio = MIN(last->prio, next->prio);
		} else {
			stall->occupants[kept++] = *next;
		}
	}
	stall->occupant_count = kept;
}

static void list_occupant(struct waits *waits, struct stall *stall, struct cpu_occupant occupant)
{
	/* Merging before the list grows keeps it as long as the threads are many, and not their slices. */
	if (stall->occupant_count == stall->occupant_capacity) {
		merge_occupants(stall);
		if (!ARRAY_RESERVE(stall->occupants, stall->occupant_capacity,
				   2 * stall->occupant_count + 1)) {
			waits->scope->model->out_of_memory = true;
			return;
		}
	}
	stall->occupants[stall->occupant_count++] = occupant;
}

void cpu_sums_list(struct waits *waits, uint16_t number, uint64_t from, uint64_t to, struct stall *stall)
{
	struct model *model = waits->scope->model;
	const struct cpu_state *cpu = model_current(model, number) ? model->cpus[number] : NULL;

	for (uint64_t end = cpu ? slice_after(cpu, to) : 0;
	     cpu && to > from && end > RING_FIRST(&cpu->slices);) {
		const struct sched_slice *slice = RING_AT(&cpu->slices, --end);
		uint64_t start = MIN(MAX(slice->start, from), to);
		struct detours taken = activities_detours(&waits->activities, number, start, to);
		uint64_t ns = to - start - taken.irq_ns - taken.steal_ns;
		const struct wait_thread *thread = ns ? occupant_of(waits, slice) : NULL;

		if (thread)
			list_occupant(waits, stall,
				      (struct cpu_occupant){ wait_thread_identity(thread), slice->prio, ns });
		to = start;
	}
}

static int compare_times(const void *left, const void *right)
{
	const struct cpu_occupant *a = left, *b = right;

	return a->ns != b->ns ? COMPARE(b->ns, a->ns) : compare_ids(a, b);
}

void cpu_sums_sort_list(struct stall *stall)
{
	merge_occupants(stall);
	if (stall->occupant_count > 1)
		qsort(stall->occupants, stall->occupant_count, sizeof(*stall->occupants), compare_times);
}
