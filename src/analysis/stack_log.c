#include "analysis/stack_log.h"

#include "base/clock.h"
#include "base/macros.h"

/* A trace moves events that share a nanosecond apart. */
#define SAME_MOMENT NS_PER_US

enum {
	STACKS_KEPT = 1 << 16
};

struct logged_stack {
	const struct profile_stack *stack;
	uint64_t time; /* Of the sample, or when the block ended. */
	uint64_t start;
	int32_t tid; /* Of the sleeper, for a waker's stack too. */
};

/* A zeroed struct has had no votes. Of stacks with equal weights, the first to get there wins. */
struct ballot {
	struct map weights; /* By stack: one more than its weight, since a map holds no zero. */
	const struct profile_stack *winner;
	uint64_t weight;
	bool out_of_memory;
};

static void vote(struct ballot *ballot, const struct profile_stack *stack, uint64_t weight)
{
	weight += MAX((uintptr_t)map_get(&ballot->weights, (uintptr_t)stack), 1) - 1;
	ballot->out_of_memory |=
		!map_put(&ballot->weights, (uintptr_t)stack, (void *)(uintptr_t)(weight + 1));
	if (weight > ballot->weight) {
		ballot->winner = stack;
		ballot->weight = weight;
	}
}

/* Returns NULL unless a stack has more than that weight. */
static const struct profile_stack *close_ballot(struct ballot *ballot, struct stall *stall, uint64_t least)
{
	map_release(&ballot->weights, NULL);
	stall->lacks_stacks |= ballot->out_of_memory;
	return ballot->weight > least ? ballot->winner : NULL;
}

/* Whoever held the CPU; for a sleep whose late thread never had to wait, that thread. */
static int32_t occupant_of(const struct stall *stall)
{
	const struct link *late = stall->chain ? &stall->chain->links[stall->chain->late] : NULL;

	if (late && (!stall->occupant_count || late->ns[STATE_RUNNING] > stall->occupants[0].ns))
		return late->who.tid;
	return stall->occupant_count ? stall->occupants[0].who.tid : 0;
}

static void attach(const struct stack_log *log, struct stall *stall)
{
	uint64_t end = stall->start + stall->duration, woken = log->are_sleeps ? end : stall->start;
	struct ballot ballot = { 0 };
	int32_t occupant = stall->stacks[STACK_CPU] ? 0 : occupant_of(stall);

	for (const struct logged_stack *item = log->items; item < log->items + MIN(log->count, STACKS_KEPT);
	     item++) {
		if (item->tid == occupant && item->time >= stall->start && item->time < end &&
		    item->stack->kind == STACK_CPU)
			vote(&ballot, item->stack, 1);
		else if (item->tid == stall->who.tid && item->time + SAME_MOMENT - woken < 2 * SAME_MOMENT &&
			 item->stack->kind != STACK_CPU)
			stall->stacks[item->stack->kind] = item->stack;
	}

	const struct profile_stack *commonest = close_ballot(&ballot, stall, 0);

	if (commonest)
		stall->stacks[STACK_CPU] = commonest;
	if (!stall->stacks_sought && log->count > STACKS_KEPT)
		stall->lacks_stacks |= log->items[log->count % STACKS_KEPT].time > stall->start;
	stall->stacks_sought = true;
}

/* If a link lies beyond the late thread, that link explains most of its sleeps. */
static void attach_late_offcpu(const struct stack_log *log, struct stall *stall)
{
	const struct chain *chain = stall->chain;

	if (!chain || chain->late + 1 != chain->length || chain->length == CHAIN_LIMIT)
		return;

	const struct link *late = &chain->links[chain->late];
	uint64_t from = chain->late_until - link_own_ns(late);
	struct ballot ballot = { 0 };

	for (const struct logged_stack *item = log->items; item < log->items + MIN(log->count, STACKS_KEPT);
	     item++)
		if (item->tid == late->who.tid && item->time > from && item->time <= chain->late_until &&
		    item->stack->kind == STACK_OFF_CPU)
			vote(&ballot, item->stack, item->time - MAX(item->start, from));

	const struct profile_stack *longest = close_ballot(&ballot, stall, link_own_ns(late) / 4);

	if (longest)
		stall->late_offcpu = longest;
}

void stack_log_attach(const struct stack_log *log)
{
	for (size_t i = 0; log->count && i < log->stalls->count; i++) {
		attach(log, &log->stalls->items[i]);
		attach_late_offcpu(log, &log->stalls->items[i]);
	}
}

bool stack_log_note(struct stack_log *log, const struct event *event, const struct task *task)
{
	if (event->kind != EVENT_STACK)
		return true;

	const struct stack *stack = event->stack;
	const struct profile_stack *entry =
		profile_add(&log->profile, stack, profile_label(event, task), stack->ns);

	if (!entry || (!log->items && !(log->items = calloc(STACKS_KEPT, sizeof(*log->items)))))
		return false;
	log->items[log->count++ % STACKS_KEPT] =
		(struct logged_stack){ entry, stack->start + (stack->kind == STACK_CPU ? 0 : stack->ns),
				       stack->start, stack->kind == STACK_WAKER ? stack->wakee : event->tid };
	if (log->count % (STACKS_KEPT / 2) == 0)
		stack_log_attach(log);
	return true;
}

void stack_log_release(struct stack_log *log)
{
	profile_release(&log->profile);
	free(log->items);
}
