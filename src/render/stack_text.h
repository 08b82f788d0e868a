/* Stacks as the commands show them. */
#pragma once

#include "analysis/usual_stack.h"
#include "base/json.h"
#include "base/text.h"
#include "profile/profile.h"

struct stack_line {
	char text[TEXT_LINE_SIZE / 2];
};

/*
 * Returns a text such as "futex_wait [kernel] < ... < lookup (db.c:42) < main". Below user code, only one
 * kernel frame is shown. Of too many frames, those of runtimes go first.
 */
struct stack_line stack_line(const struct profile *profile, const struct profile_stack *stack,
			     size_t most_frames);

/* Likewise, but it leaves out the innermost frames of the kernel and of libc, if any others follow. */
struct stack_line stack_line_of_application(const struct profile *profile, struct outer_stack part,
					    size_t most_frames);

/* Returns a text such as "2,843 samples, 97% whole (2% too deep, 1% no unwind data)". */
struct stack_line stack_counts_line(const struct stack_counts *counts);

/* Writes an array of the frames' names, innermost first. */
void json_stack(struct json *json, const char *key, const struct profile *profile,
		const struct profile_stack *stack);
void json_outer_stack(struct json *json, const char *key, const struct profile *profile,
		      struct outer_stack part);

/* Writes "sources", with an item for each of those frames, unless none has a source. The stack can be NULL.
 */
void json_stack_sources(struct json *json, const struct profile *profile, struct outer_stack part);
