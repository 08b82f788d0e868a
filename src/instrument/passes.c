/* Repeats a workload until every counter has had its turn, and merges the passes. */
#include "base/clock.h"
#include "base/macros.h"
#include "instrument/library.h"
#include "instrument/profiler.h"

static void begin_passes(struct schedscope_profiler *profiler)
{
	LIBRARY_LOCKED;

	for (size_t i = 0; i < profiler->count; i++)
		profiler->results[i] = value_without_number(&profiler->list[i], SCHEDSCOPE_SKIPPED);
	profiler->result_count = profiler->count;
	profiler->was_registered = profiler->batch.count;
	profiler->passes_start = clock_ns(CLOCK_MONOTONIC);
	profiler->next = 0;
}

static void end_pass(struct schedscope_passes_ *passes)
{
	struct schedscope_profiler *profiler = passes->profiler;
	struct schedscope_value values[SCHEDSCOPE_MAX_REGISTERED];
	size_t count = passes->is_open ? schedscope_measure_end(values, ARRAY_SIZE(values)) : 0;

	passes->is_open = false;
	for (const struct schedscope_value *value = values; value < values + count; value++)
		for (size_t i = 0; i < profiler->result_count; i++)
			if (strcmp(profiler->results[i].name, value->name) == 0)
				profiler->results[i] = *value;
}

static bool is_out_of_time(const struct schedscope_profiler *profiler)
{
	LIBRARY_LOCKED;

	return profiler->options.timeout_ns &&
	       clock_ns(CLOCK_MONOTONIC) - profiler->passes_start >= profiler->options.timeout_ns;
}

int schedscope_passes_next_(struct schedscope_passes_ *passes, const char *name)
{
	struct schedscope_profiler *profiler = passes->profiler = profiler_or_default(passes->profiler);

	end_pass(passes);
	if (!passes->begun++)
		begin_passes(profiler);
	else if (!schedscope_counters_left(profiler) || is_out_of_time(profiler))
		return false;
	schedscope_counters_register(profiler);
	schedscope_measure_begin(profiler, name);
	passes->is_open = true;
	return true;
}

void schedscope_passes_end_(struct schedscope_passes_ *passes)
{
	end_pass(passes);
	schedscope_counters_deregister(passes->profiler);
	if (passes->profiler->was_registered)
		schedscope_counters_register(passes->profiler);
}

size_t schedscope_passes_result(struct schedscope_profiler *profiler, struct schedscope_value *values,
				size_t capacity)
{
	profiler = profiler_or_default(profiler);
	return values_copy(values, capacity, profiler->results, profiler->result_count);
}
