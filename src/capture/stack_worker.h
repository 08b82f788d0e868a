/* Unwinds and names stacks on a thread of its own, so that no file can stall the draining of events. */
#pragma once

#include "capture/programs.h"
#include "event/sorter.h"
#include "model/model.h"
#include "symbols/symbols.h"

struct stack_worker;

/* Opens the perf events. `programs` and `kernel` must outlive it. */
int stack_worker_open(struct programs *programs, const struct symbols *kernel, uint32_t frequency,
		      uint64_t clock_offset, struct stack_worker **out, struct schedscope_error *err);

/* Starts the thread, which first reads the mappings of the processes that match the task filter. */
int stack_worker_start(struct stack_worker *worker, struct model *model, struct schedscope_error *err);

/*
 * Moves finished stacks to a lane, and asks for more. An off-CPU stack from after `end` counts as that of a
 * sleep that was unfinished then. Returns the time up to which all have come, as far as we wait for them.
 */
uint64_t stack_worker_collect(struct stack_worker *worker, struct sorter *sorter, size_t lane, uint64_t now,
			      uint64_t end);

/* Returns whether the thread has had to drop a stack. It cannot set the model's flag itself. */
bool stack_worker_lacked_memory(const struct stack_worker *worker);

/* Has the next stack_worker_collect() wake the thread, however recently the last one did. */
void stack_worker_hurry(struct stack_worker *worker);

/*
 * Waits for the remaining stacks and for those of threads that are still asleep, but only so long for files
 * and processes that do not answer. Collect the stacks afterwards.
 */
void stack_worker_finish(struct stack_worker *worker);

/* Accepts NULL. */
void stack_worker_close(struct stack_worker *worker);
