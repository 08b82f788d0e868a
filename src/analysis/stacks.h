/* The functions and the stacks that took the most time, for each kind of stack. */
#pragma once

#include "analysis/report.h"
#include "profile/profile.h"

/* The time that a function had to itself on one line. */
struct line_sum {
	uint32_t function; /* The id of a frame. */
	enum stack_kind kind;
	uint32_t source;
	uint32_t line;
	uint64_t ns;
};

/* A function's inlined copies count with it. */
struct function_sums {
	const struct interned_frame *frame;
	uint32_t source;	      /* 0 if unknown. */
	const struct line_sum *lines; /* The largest comes first. */
	size_t line_count;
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
	struct frame_table line_ids;
	struct line_sum *lines; /* In the order of their ids, until they are ranked. */
	size_t line_count;
	size_t line_capacity;
	uint32_t *sources;     /* For each frame's id, the source that the function is in, or 0. */
	uint32_t *function_of; /* For each frame's id, that of the first frame of the same function. */
	struct stack_ranking kinds[STACK_KIND_COUNT];
};

extern const struct analysis stacks_analysis;
