/* The calling thread's open counters, and the sections that it is measuring. Safe in a signal handler. */
#pragma once

#include "instrument/profiler.h"

/* Plain sections come and go with the recording, so they do not nest with those that the caller measures. */
enum thread_counters_stack {
	THREAD_COUNTERS_SECTIONS,
	THREAD_COUNTERS_CALLER,
	THREAD_COUNTERS_STACK_COUNT
};

/* False if there is no room, and meter_end() is then not to be called. `note` comes back from there. */
bool thread_counters_begin(enum thread_counters_stack stack, struct schedscope_profiler *profiler,
			   uint32_t note);

/* Returns how many values there are: none if the counters have changed since. */
size_t thread_counters_end(enum thread_counters_stack stack,
			   struct schedscope_value values[SCHEDSCOPE_MAX_REGISTERED], uint32_t *note);

void thread_counters_forget_sections(void);

/* Closes this thread's counters of that profiler. Other threads do when they next use it. */
void thread_counters_release(const struct schedscope_profiler *profiler);

void thread_counters_leave_thread(bool after_fork);
