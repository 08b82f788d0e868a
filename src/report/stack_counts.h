#pragma once

#include "model/stack.h"

struct stack_counts {
	uint64_t all;
	uint64_t by_ending[ENDING_COUNT];
};

static inline void stack_counts_add(struct stack_counts *counts, const struct stack *stack)
{
	counts->all++;
	counts->by_ending[stack->ending]++;
}
