/* Counts of stacks, and their time within a window. */
#pragma once

#include "base/macros.h"
#include "event/stack.h"
#include "event/time_window.h"

struct stack_counts {
	uint64_t all;
	uint64_t by_ending[ENDING_COUNT];
};

static inline void stack_counts_add(struct stack_counts *counts, const struct stack *stack)
{
	counts->all++;
	counts->by_ending[stack->ending]++;
}

/* Returns how much of a stack's time falls in a window. A sample on CPU is a moment, so it is in or out. */
static inline uint64_t stack_ns_within(const struct stack *stack, struct window window)
{
	uint64_t start = MAX(stack->start, window.from), end = MIN(stack->start + stack->ns, window.to);

	if (stack->kind == STACK_CPU)
		return start == stack->start && start <= window.to ? stack->ns : 0;
	return end - MIN(start, end);
}
