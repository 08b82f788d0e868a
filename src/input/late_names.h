/* A trace can name generated code after the stacks that need it, so those names take a pass of their own. */
#pragma once

#include "base/map.h"
#include "event/late_name.h"
#include "event/stack.h"

/* Set the first three, and zero the rest. The caller keeps fd. */
struct late_names {
	int fd;
	uint64_t tries; /* How many calls of unwrap_next() lead to the trace. */
	uint64_t shift; /* The reader adds this to every time. */
	bool is_read;
	struct map by_ticket;
	size_t memory;
};

/* Takes the ticket off a frame of that time, if it has one, and gives the frame its late name. */
void late_names_apply(struct late_names *names, struct stack_frame *frame, uint64_t time);

void late_names_release(struct late_names *names);
