/* The latest stacks, to go with stalls. A block's comes only after the stall that it belongs to. */
#pragma once

#include "analysis/stalls.h"
#include "profile/profile.h"

struct logged_stack;

/* Start with only stalls and are_sleeps set. */
struct stack_log {
	struct stalls *stalls;
	bool are_sleeps;
	struct profile profile;
	struct logged_stack *items; /* A ring. */
	uint64_t count;
};

/* Takes every event that an observer gets. False when out of memory. */
bool stack_log_note(struct stack_log *log, const struct event *event, const struct task *task);

/* Gives the stalls the stacks that they still lack. Call it at the end. */
void stack_log_attach(const struct stack_log *log);

void stack_log_release(struct stack_log *log);
