/* Has the kernel's facts of sleeping threads taken when triggers need them, at a bounded cost. */
#pragma once

#include "model/model.h"

enum {
	FACTS_ASKED_SINGLY = 4
};

/* Taking facts may use about a hundredth of a CPU for urgent sleeps, and a thousandth for the others. */
enum facts_urgency {
	FACTS_URGENT,
	FACTS_ROUTINE,
	FACTS_URGENCY_COUNT
};

/* Start with the first two set. */
struct facts_budget {
	void (*take)(void *context,
		     int32_t tid); /* Gives the model the facts of one thread, or of all for 0. */
	void *context;
	struct model *model;
	TASK_SLOT(uint64_t) taken_at; /* When the thread's facts alone were last taken. */
	uint64_t all_taken_at;
	uint64_t paused_until[FACTS_URGENCY_COUNT];
	bool is_asked[FACTS_URGENCY_COUNT];
	size_t wanted_count;
	int32_t wanted[FACTS_ASKED_SINGLY];
};

void facts_budget_begin(struct facts_budget *budget, struct model *model);

/* Whether the thread sleeps without facts, and nobody has tried to take them. Some threads never get any. */
bool facts_budget_lacks(const struct facts_budget *budget, struct task *task);

/* Returns whether the next facts_budget_serve() can afford to take the thread's facts, and so will. */
bool facts_budget_ask(struct facts_budget *budget, const struct task *task, enum facts_urgency urgency,
		      uint64_t now);

/* Takes the facts that were asked for, which can add tasks to the model. False if there were none. */
bool facts_budget_serve(struct facts_budget *budget, uint64_t now);

/* Takes the facts of all threads whatever the cost, unless that has been done at `now` already. */
void facts_budget_take_all(struct facts_budget *budget, uint64_t now);
