/* Stacks as the commands show them. */
#pragma once

#include "base/json.h"
#include "base/text.h"
#include "profile/profile.h"

struct stack_line {
	char text[TEXT_LINE_SIZE / 2];
};

/* "futex_wait [kernel] < pthread_mutex_lock < lookup": of the kernel's part, only where it ended up. */
struct stack_line stack_line(const struct profile *profile, const struct profile_stack *stack,
			     size_t most_frames);

/* "2,843 samples, 97% whole (2% too deep, 1% no unwind data)". */
struct stack_line stack_counts_line(const struct stack_counts *counts);

/* An array of names, innermost first. */
void json_stack(struct json *json, const char *key, const struct profile *profile,
		const struct profile_stack *stack);
