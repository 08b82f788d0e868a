/* Finds which off-CPU stacks are idleness, as `report why` judges it. That takes a pass of its own. */
#pragma once

#include "export/export.h"

/* A zeroed struct is empty. */
struct idle_stacks {
	struct map sums; /* By a hash of the machine, the thread's name and the frames' names. */
	uint64_t left_out_ns;
};

/* Takes the arguments of the export_run() that is to follow. */
int idle_stacks_find(struct idle_stacks *idle, const struct plan *plan, struct export_job job,
		     const struct reader_options *options, struct schedscope_error *err);

/* This is an export_job's `trim`, whose context is the struct above. */
uint64_t idle_stacks_trim(const struct export_job *job, const struct stack *stack, const char *label,
			  uint64_t ns);

void idle_stacks_release(struct idle_stacks *idle);
