/* The functions and the stacks that took the most time, for each kind of stack. */
#pragma once

#include "analysis/report.h"
#include "profile/profile.h"

struct function_sums {
	const struct interned_frame *frame;
	uint64_t self_ns;
	uint64_t total_ns;
	const struct profile_stack *last_seen_in; /* A function that recurses counts once in a stack. */
};

/* Both lists have the largest first, and the first so many of each are shown. */
struct stack_ranking {
	bool is_recorded;
	struct function_sums *functions;
	size_t function_count;
	size_t functions_shown;
	size_t functions_hidden; /* Of those that have time of their own. */
	const struct profile_stack **stacks;
	size_t stack_count;
	size_t stacks_shown;
};

struct stacks_result {
	struct report *report;
	struct profile profile;
	struct stack_ranking kinds[STACK_KIND_COUNT];
};

extern const struct analysis stacks_analysis;
