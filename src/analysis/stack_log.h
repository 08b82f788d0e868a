/* The latest stacks, to go with stalls. An off-CPU stack comes only after the stall that it belongs to. */
#pragma once

#include "analysis/stalls.h"
#include "base/ring.h"
#include "profile/profile.h"

struct logged_stack {
	const struct profile_stack *stack;
	uint64_t time; /* When the sample was taken, or the sleep ended. */
	uint64_t start;
	uint64_t previous; /* For a sample: the number, from 1, of the one before it in its kind of thread. */
	int32_t tid;	   /* A waker's stack has that of the thread that it woke. */
};

/* Start with only the first two set. */
struct stack_log {
	struct model *model;
	struct stalls *lists[2];
	struct profile profile;
	RING(struct logged_stack) ring;
	uint64_t searched_at; /* When the stalls last got their stacks. */
};

/* Takes an EVENT_STACK. Returns the stack's entry in the profile, or NULL when out of memory. */
const struct profile_stack *stack_log_note(struct stack_log *log, const struct event *event,
					   const struct task *task);

/* Gives the stalls the stacks that they still lack. Call it at the end. */
void stack_log_attach(struct stack_log *log);

void stack_log_release(struct stack_log *log);
