/* Lists of counters, and the batch of each that is registered. */
#pragma once

#include <stdatomic.h>

#include "instrument/counter_group.h"

/* The library's lock guards all but the atomic members. */
struct schedscope_profiler {
	struct schedscope_profiler_options options;
	_Atomic uint32_t ring_size; /* 0 for the default. */
	_Atomic uint64_t generation;
	enum schedscope_mode mode; /* Counters that are added get this mode. */
	struct counter list[SCHEDSCOPE_MAX_COUNTERS];
	size_t count;
	size_t next; /* The first counter of the list that has not been in a batch. */
	struct batch batch;

	/* Only the thread that runs passes uses the rest. */
	struct schedscope_value results[SCHEDSCOPE_MAX_COUNTERS];
	size_t result_count;
	uint64_t passes_start;
	bool was_registered;
};

/* Whether the default profiler has registered counters. */
extern _Atomic bool default_profiler_has_counters;

/* These three take NULL for the default profiler, and are safe in a signal handler. */
struct schedscope_profiler *profiler_or_default(struct schedscope_profiler *profiler);
uint32_t profiler_ring_size(struct schedscope_profiler *profiler);
void profiler_copy_batch(struct schedscope_profiler *profiler, struct batch *batch);

/* Replaces the batch with the next counters of the list that fit, and returns how many those are. */
size_t profiler_next_batch(struct schedscope_profiler *profiler);

/* Empties the batch. The next one starts from the top of the list. */
void profiler_clear_batch(struct schedscope_profiler *profiler);

/* Copies as many values as fit, and returns how many that is. */
size_t values_copy(struct schedscope_value *out, size_t capacity, const struct schedscope_value *values,
		   size_t count);
