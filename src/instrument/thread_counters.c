#include "instrument/thread_counters.h"

#include <errno.h>
#include <sys/mman.h>

#include "apps/protocol.h"
#include "base/macros.h"
#include "instrument/events.h"
#include "instrument/library.h"

enum {
	GROUPS_PER_THREAD = 8
};

struct frame {
	struct counter_group *group;
	uint64_t generation;
	uint32_t note;
	struct readings start;
};

struct thread_counters {
	const struct schedscope_profiler *owners[GROUPS_PER_THREAD];
	size_t next_victim;
	size_t depths[THREAD_COUNTERS_STACK_COUNT];
	struct counter_group groups[GROUPS_PER_THREAD];
	struct frame frames[THREAD_COUNTERS_STACK_COUNT][SHM_DEEPEST];
};

static _Thread_local struct {
	struct thread_counters *counters;
	uint32_t unmeasured; /* The caller's open sections that found no room. */
} self __attribute__((tls_model("initial-exec")));

static struct counter_group *counter_group_of(struct schedscope_profiler *profiler)
{
	size_t index = 0;

	if (!self.counters) {
		void *pages = mmap(NULL, sizeof(*self.counters), PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		if (pages == MAP_FAILED)
			return NULL;
		self.counters = pages;
		library_watch_thread();
	}
	profiler = profiler_or_default(profiler);
	while (index < GROUPS_PER_THREAD && self.counters->owners[index] != profiler)
		index++;
	if (index == GROUPS_PER_THREAD)
		self.counters->owners[index = self.counters->next_victim++ % GROUPS_PER_THREAD] = profiler;

	struct counter_group *group = &self.counters->groups[index];

	if (group->batch.generation != profiler->generation) {
		counter_group_close(group, true);
		profiler_copy_batch(profiler, &group->batch);
		counter_group_open(group, 0);
	}
	return group;
}

bool thread_counters_begin(enum thread_counters_stack stack, struct schedscope_profiler *profiler,
			   uint32_t note)
{
	int errnum = errno;
	struct counter_group *group = counter_group_of(profiler);
	bool has_room = group && self.counters->depths[stack] < SHM_DEEPEST;

	if (has_room) {
		struct frame *frame = &self.counters->frames[stack][self.counters->depths[stack]++];

		frame->group = group;
		frame->generation = group->batch.generation;
		frame->note = note;
		counter_group_read(group, &frame->start);
	}
	errno = errnum;
	return has_room;
}

size_t thread_counters_end(enum thread_counters_stack stack,
			   struct schedscope_value values[SCHEDSCOPE_MAX_REGISTERED], uint32_t *note)
{
	*note = 0;
	if (!self.counters || !self.counters->depths[stack])
		return 0;

	struct frame *frame = &self.counters->frames[stack][--self.counters->depths[stack]];
	int errnum = errno;
	size_t count = frame->generation == frame->group->batch.generation
			       ? counter_group_measure(frame->group, &frame->start, values)
			       : 0;

	*note = frame->note;
	errno = errnum;
	return count;
}

void thread_counters_forget_sections(void)
{
	if (self.counters)
		self.counters->depths[THREAD_COUNTERS_SECTIONS] = 0;
}

void thread_counters_release(const struct schedscope_profiler *profiler)
{
	for (size_t i = 0; self.counters && i < GROUPS_PER_THREAD; i++)
		if (self.counters->owners[i] == profiler)
			counter_group_close(&self.counters->groups[i], true);
}

void thread_counters_leave_thread(bool after_fork)
{
	struct thread_counters *counters = MOVE(self.counters);

	for (size_t i = 0; counters && i < GROUPS_PER_THREAD; i++)
		counter_group_close(&counters->groups[i], !after_fork);
	if (counters)
		munmap(counters, sizeof(*counters));
}

size_t schedscope_counters_read(struct schedscope_profiler *profiler, struct schedscope_value *out,
				size_t capacity)
{
	struct schedscope_value values[SCHEDSCOPE_MAX_REGISTERED];
	struct counter_group *group = counter_group_of(profiler);

	return values_hand_out(out, capacity, values,
			       group ? counter_group_measure(group, &group->last, values) : 0);
}

void schedscope_measure_begin(struct schedscope_profiler *profiler, const char *name)
{
	events_begin_sized(name, profiler_or_default(profiler)->ring_size);
	self.unmeasured += self.unmeasured || !thread_counters_begin(THREAD_COUNTERS_CALLER, profiler, 0);
}

void schedscope_measure_begin_id(struct schedscope_profiler *profiler, uint32_t id)
{
	schedscope_measure_begin(profiler, events_name_of_id(id).text);
}

size_t schedscope_measure_end(struct schedscope_value *out, size_t capacity)
{
	struct schedscope_value values[SCHEDSCOPE_MAX_REGISTERED];
	size_t count =
		self.unmeasured ? 0 : thread_counters_end(THREAD_COUNTERS_CALLER, values, &(uint32_t){ 0 });

	self.unmeasured -= self.unmeasured > 0;
	events_end_with(values, count);
	return values_hand_out(out, capacity, values, count);
}
