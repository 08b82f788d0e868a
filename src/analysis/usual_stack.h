/* Finds the callers that most of a thread's samples share. */
#pragma once

#include "analysis/accounts.h"

/* The frames of a stack from number `first` outwards. A zeroed struct is none. */
struct outer_stack {
	const struct profile_stack *stack;
	size_t first;
};

/* Returns the deepest outer part that over half of the samples have. They are sums by stack. */
struct outer_stack usual_stack_of(const struct profile *profile, const struct map *samples);
