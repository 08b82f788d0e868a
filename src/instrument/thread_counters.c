#include "instrument/thread_counters.h"

#include <errno.h>
#include <sys/mman.h>

#include "apps/protocol.h"
#include "base/macros.h"
#include "instrument/events.h"
#include "instrument/library.h"

enum {
	GAUGES_PER_THREAD = 8
};

struct frame {
	struct gauge *gauge;
	uint64_t generation;
	uint32_t note;
	struct readings start;
};

struct meter {
	const struct schedscope_profiler *owners[GAUGES_PER_THREAD];
	size_t next_victim;
	size_t depths[METER_STACK_COUNT];
	struct gauge gauges[GAUGES_PER_THREAD];
	struct frame frames[METER_STACK_COUNT][SHM_DEEPEST];
};

static _Thread_local struct {
	struct meter *meter;
	uint32_t unmeasured; /* The caller's open sections that found no room. */
} self __attribute__((tls_model("initial-exec")));

static struct gauge *gauge_of(struct schedscope_profiler *profiler)
{
	size_t index = 0;

	if (!self.meter) {
		void *pages = mmap(NULL, sizeof(*self.meter), PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		if (pages == MAP_FAILED)
			return NULL;
		self.meter = pages;
		library_watch_thread();
	}
	profiler = profiler_or_default(profiler);
	while (index < GAUGES_PER_THREAD && self.meter->owners[index] != profiler)
		index++;
	if (index == GAUGES_PER_THREAD)
		self.meter->owners[index = self.meter->next_victim++ % GAUGES_PER_THREAD] = profiler;

	struct gauge *gauge = &self.meter->gauges[index];

	if (gauge->batch.generation != profiler->generation) {
		gauge_close(gauge, true);
		profiler_copy_batch(profiler, &gauge->batch);
		gauge_open(gauge, 0);
	}
	return gauge;
}

bool meter_begin(enum meter_stack stack, struct schedscope_profiler *profiler, uint32_t note)
{
	int errnum = errno;
	struct gauge *gauge = gauge_of(profiler);
	bool has_room = gauge && self.meter->depths[stack] < SHM_DEEPEST;

	if (has_room) {
		struct frame *frame = &self.meter->frames[stack][self.meter->depths[stack]++];

		frame->gauge = gauge;
		frame->generation = gauge->batch.generation;
		frame->note = note;
		gauge_read(gauge, &frame->start);
	}
	errno = errnum;
	return has_room;
}

size_t meter_end(enum meter_stack stack, struct schedscope_value values[SCHEDSCOPE_MAX_REGISTERED],
		 uint32_t *note)
{
	*note = 0;
	if (!self.meter || !self.meter->depths[stack])
		return 0;

	struct frame *frame = &self.meter->frames[stack][--self.meter->depths[stack]];
	int errnum = errno;
	size_t count = frame->generation == frame->gauge->batch.generation
			       ? gauge_measure(frame->gauge, &frame->start, values)
			       : 0;

	*note = frame->note;
	errno = errnum;
	return count;
}

void meter_forget_sections(void)
{
	if (self.meter)
		self.meter->depths[METER_SECTIONS] = 0;
}

void meter_release(const struct schedscope_profiler *profiler)
{
	for (size_t i = 0; self.meter && i < GAUGES_PER_THREAD; i++)
		if (self.meter->owners[i] == profiler)
			gauge_close(&self.meter->gauges[i], true);
}

void meter_leave_thread(bool after_fork)
{
	struct meter *meter = MOVE(self.meter);

	for (size_t i = 0; meter && i < GAUGES_PER_THREAD; i++)
		gauge_close(&meter->gauges[i], !after_fork);
	if (meter)
		munmap(meter, sizeof(*meter));
}

size_t schedscope_counters_read(struct schedscope_profiler *profiler, struct schedscope_value *out,
				size_t capacity)
{
	struct schedscope_value values[SCHEDSCOPE_MAX_REGISTERED];
	struct gauge *gauge = gauge_of(profiler);

	return values_hand_out(out, capacity, values, gauge ? gauge_measure(gauge, &gauge->last, values) : 0);
}

void schedscope_measure_begin(struct schedscope_profiler *profiler, const char *name)
{
	events_begin_sized(name, profiler_or_default(profiler)->ring_size);
	self.unmeasured += self.unmeasured || !meter_begin(METER_CALLER, profiler, 0);
}

void schedscope_measure_begin_id(struct schedscope_profiler *profiler, uint32_t id)
{
	schedscope_measure_begin(profiler, events_name_of_id(id).text);
}

size_t schedscope_measure_end(struct schedscope_value *out, size_t capacity)
{
	struct schedscope_value values[SCHEDSCOPE_MAX_REGISTERED];
	size_t count = self.unmeasured ? 0 : meter_end(METER_CALLER, values, &(uint32_t){ 0 });

	self.unmeasured -= self.unmeasured > 0;
	events_end_with(values, count);
	return values_hand_out(out, capacity, values, count);
}
