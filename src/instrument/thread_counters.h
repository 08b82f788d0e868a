/* The calling thread's open counters, and the sections that it is measuring. Safe in a signal handler. */
#pragma once

#include "instrument/profiler.h"

/*
 * There are two stacks: plain sections are measured only while something records, so they do not nest with
 * those of schedscope_measure_begin().
 */
enum thread_counters_stack {
	THREAD_COUNTERS_SECTIONS,
	THREAD_COUNTERS_CALLER,
	THREAD_COUNTERS_STACK_COUNT
};

/*
 * Returns false if there is no room, and thread_counters_end() must then not be called. That function hands
 * `outer_depth` back.
 */
bool thread_counters_begin(enum thread_counters_stack stack, struct schedscope_profiler *profiler,
			   uint32_t outer_depth);

/* Returns how many values there are: none if the counters have changed since. */
size_t thread_counters_end(enum thread_counters_stack stack,
			   struct schedscope_value values[SCHEDSCOPE_MAX_REGISTERED], uint32_t *outer_depth);

void thread_counters_forget_sections(void);

/* Closes this thread's counters of that profiler. Other threads do when they next use it. */
void thread_counters_release(const struct schedscope_profiler *profiler);

void thread_counters_close_all(bool after_fork);
