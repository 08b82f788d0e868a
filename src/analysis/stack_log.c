#include "analysis/stack_log.h"

#include "base/clock.h"
#include "base/macros.h"

/* Times this close count as equal, since a trace moves apart events that share a nanosecond. */
#define SAME_MOMENT NS_PER_US
/* A capture waits no longer than this for a stack. */
#define LATEST_STACK (3 * NS_PER_S)

enum {
	STACKS_KEPT = 1 << 16
};

/* A zeroed struct is empty. Of stacks with equal weights, the first to reach that weight is the heaviest. */
struct stack_weights {
	struct map by_stack; /* Holds one more than the weight, since a map holds no zero. */
	const struct profile_stack *heaviest;
	uint64_t most;
};

static void add_weight(const struct stack_log *log, struct stack_weights *weights,
		       const struct profile_stack *stack, uint64_t weight)
{
	weight += MAX((uintptr_t)map_get(&weights->by_stack, (uintptr_t)stack), 1) - 1;
	log->model->out_of_memory |=
		!map_put(&weights->by_stack, (uintptr_t)stack, (void *)(uintptr_t)(weight + 1));
	if (weight > weights->most) {
		weights->heaviest = stack;
		weights->most = weight;
	}
}

/* Releases the weights. Sets *out to the heaviest stack, if that weighs more than `least`. */
static void take_heaviest(struct stack_weights *weights, uint64_t least, const struct profile_stack **out)
{
	map_release(&weights->by_stack, NULL);
	if (weights->most > least)
		*out = weights->heaviest;
}

/* Returns how many places of the ring are filled. The searches visit them all, in no order of time. */
static uint64_t stacks_held(const struct stack_log *log)
{
	return log->ring.count - RING_FIRST(&log->ring);
}

/* Returns the tid of the CPU's main occupant, or of a sleep's late thread if that ran for longer. */
static int32_t occupant_of(const struct stall *stall)
{
	const struct link *late = stall->chain ? &stall->chain->links[stall->chain->late] : NULL;

	if (late && (!stall->occupant_count || late->ns[STATE_RUNNING] > stall->occupants[0].ns))
		return late->who.tid;
	return stall->occupant_count ? stall->occupants[0].who.tid : 0;
}

static void attach(const struct stack_log *log, struct stall *stall)
{
	uint64_t end = stall->start + stall->duration, woken = stall->is_sleep ? end : stall->start;
	struct stack_weights weights = { 0 };
	int32_t occupant = stall->stacks[STACK_CPU] ? 0 : occupant_of(stall);

	for (uint64_t i = 0; i < stacks_held(log); i++) {
		const struct logged_stack *item = RING_AT(&log->ring, i);

		if (item->tid == occupant && item->time >= stall->start && item->time < end &&
		    item->stack->kind == STACK_CPU)
			add_weight(log, &weights, item->stack, 1);
		else if (item->tid == stall->who.tid && item->time + SAME_MOMENT - woken < 2 * SAME_MOMENT &&
			 item->stack->kind != STACK_CPU)
			stall->stacks[item->stack->kind] = item->stack;
	}
	take_heaviest(&weights, 0, &stall->stacks[STACK_CPU]);
	if (!stall->stacks_sought && RING_FIRST(&log->ring))
		stall->lacks_stacks = RING_AT(&log->ring, RING_FIRST(&log->ring))->time > stall->start;
	stall->stacks_sought = true;
}

/* Finds where the late thread slept longest. If the chain goes on past that thread, the next link tells. */
static void attach_late_offcpu(const struct stack_log *log, struct stall *stall)
{
	const struct chain *chain = stall->chain;

	if (!chain || chain->late + 1 != chain->length || chain->length == CHAIN_LIMIT)
		return;

	const struct link *late = &chain->links[chain->late];
	uint64_t from = chain->late_until - link_own_ns(late);
	struct stack_weights weights = { 0 };

	for (uint64_t i = 0; i < stacks_held(log); i++) {
		const struct logged_stack *item = RING_AT(&log->ring, i);

		if (item->tid == late->who.tid && item->time > from && item->time <= chain->late_until &&
		    item->stack->kind == STACK_OFF_CPU)
			add_weight(log, &weights, item->stack, item->time - MAX(item->start, from));
	}
	take_heaviest(&weights, link_own_ns(late) / 4, &stall->late_offcpu);
}

void stack_log_attach(struct stack_log *log)
{
	for (size_t list = 0; log->ring.count && list < ARRAY_SIZE(log->lists); list++) {
		for (size_t i = 0; i < log->lists[list]->count; i++) {
			struct stall *stall = &log->lists[list]->items[i];

			/* Once a search has come long after the stall, no later stack can belong to it. */
			if (stall->stacks_sought &&
			    stall->start + stall->duration + LATEST_STACK < log->searched_at)
				continue;
			attach(log, stall);
			attach_late_offcpu(log, stall);
		}
	}
	log->searched_at = log->model->now;
}

const struct profile_stack *stack_log_note(struct stack_log *log, const struct event *event,
					   const struct task *task)
{
	const struct stack *stack = event->stack;
	const struct profile_stack *entry =
		profile_add(&log->profile, stack, profile_label(event, task), stack->ns);

	if (!entry || !RING_RESERVE(&log->ring, STACKS_KEPT)) {
		log->model->out_of_memory = true;
		return NULL;
	}
	*RING_PUSH(&log->ring) =
		(struct logged_stack){ entry, stack->start + (stack->kind == STACK_CPU ? 0 : stack->ns),
				       stack->start,
				       .tid = stack->kind == STACK_WAKER ? stack->wakee : event->tid };
	/* The stalls get their stacks before the ring overwrites them. */
	if (log->ring.count % (STACKS_KEPT / 2) == 0)
		stack_log_attach(log);
	return entry;
}

void stack_log_release(struct stack_log *log)
{
	profile_release(&log->profile);
	free(log->ring.items);
}
