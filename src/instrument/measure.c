/* The calls that start and stop a profiler's counters, and that measure a section for the caller. */
#include "instrument/events.h"
#include "instrument/host.h"
#include "instrument/thread_counters.h"

/* How many of the thread's innermost open sections found no room to be measured. */
static THREAD_LOCAL uint32_t unmeasured;

size_t schedscope_counters_register(struct schedscope_profiler *profiler)
{
	profiler = profiler_or_default(profiler);
	thread_counters_release(profiler);
	return profiler_next_batch(profiler);
}

void schedscope_counters_deregister(struct schedscope_profiler *profiler)
{
	profiler = profiler_or_default(profiler);
	thread_counters_release(profiler);
	profiler_clear_batch(profiler);
}

void schedscope_profiler_free(struct schedscope_profiler *profiler)
{
	if (!profiler)
		return;
	schedscope_counters_read_every(profiler, 0, NULL);
	schedscope_counters_deregister(profiler);
	if (profiler_or_default(NULL) == profiler)
		schedscope_profiler_set_default(NULL);
	free(profiler);
}

void schedscope_measure_begin(struct schedscope_profiler *profiler, const char *name)
{
	events_begin_sized(name, profiler_or_default(profiler)->ring_size);
	unmeasured += unmeasured || !thread_counters_begin(THREAD_COUNTERS_CALLER, profiler, 0);
}

void schedscope_measure_begin_id(struct schedscope_profiler *profiler, uint32_t id)
{
	schedscope_measure_begin(profiler, events_name_of_id(id).text);
}

size_t schedscope_measure_end(struct schedscope_value *out, size_t capacity)
{
	struct schedscope_value values[SCHEDSCOPE_MAX_REGISTERED];
	size_t count = unmeasured ? 0 : thread_counters_end(THREAD_COUNTERS_CALLER, values, &(uint32_t){ 0 });

	unmeasured -= unmeasured > 0;
	events_end_with(values, count);
	return values_copy(out, capacity, values, count);
}
