#include "instrument/thread_counters.h"

#include <errno.h>

#include "apps/protocol.h"
#include "base/macros.h"
#include "instrument/host.h"
#include "instrument/library.h"

enum {
	GROUPS_PER_THREAD = 8
};

struct frame {
	struct counter_group *group;
	uint64_t generation;
	uint32_t outer_depth;
	struct readings start;
};

struct thread_counters {
	const struct schedscope_profiler *owners[GROUPS_PER_THREAD];
	size_t next_victim;
	size_t depths[THREAD_COUNTERS_STACK_COUNT];
	struct counter_group groups[GROUPS_PER_THREAD];
	struct frame frames[THREAD_COUNTERS_STACK_COUNT][SHM_DEEPEST];
};

static THREAD_LOCAL struct thread_counters *self;

static struct counter_group *counter_group_of(struct schedscope_profiler *profiler)
{
	size_t index = 0;

	if (library_holds_lock())
		return NULL;
	if (!self) {
		if (!(self = host_alloc(sizeof(*self))))
			return NULL;
		library_watch_thread();
	}
	profiler = profiler_or_default(profiler);
	while (index < GROUPS_PER_THREAD && self->owners[index] != profiler)
		index++;
	if (index == GROUPS_PER_THREAD)
		self->owners[index = self->next_victim++ % GROUPS_PER_THREAD] = profiler;

	struct counter_group *group = &self->groups[index];

	if (group->batch.generation != profiler->generation) {
		counter_group_close(group, true);
		profiler_copy_batch(profiler, &group->batch);
		counter_group_open(group, 0);
	}
	return group;
}

bool thread_counters_begin(enum thread_counters_stack stack, struct schedscope_profiler *profiler,
			   uint32_t outer_depth)
{
	int errnum = errno;
	struct counter_group *group = counter_group_of(profiler);
	bool has_room = group && self->depths[stack] < SHM_DEEPEST;

	if (has_room) {
		struct frame *frame = &self->frames[stack][self->depths[stack]++];

		frame->group = group;
		frame->generation = group->batch.generation;
		frame->outer_depth = outer_depth;
		counter_group_read(group, &frame->start);
	}
	errno = errnum;
	return has_room;
}

size_t thread_counters_end(enum thread_counters_stack stack,
			   struct schedscope_value values[SCHEDSCOPE_MAX_REGISTERED], uint32_t *outer_depth)
{
	*outer_depth = 0;
	if (!self || !self->depths[stack])
		return 0;

	struct frame *frame = &self->frames[stack][--self->depths[stack]];
	int errnum = errno;
	size_t count = frame->generation == frame->group->batch.generation
			       ? counter_group_measure(frame->group, &frame->start, values)
			       : 0;

	*outer_depth = frame->outer_depth;
	errno = errnum;
	return count;
}

void thread_counters_forget_sections(void)
{
	if (self)
		self->depths[THREAD_COUNTERS_SECTIONS] = 0;
}

void thread_counters_release(const struct schedscope_profiler *profiler)
{
	for (size_t i = 0; self && i < GROUPS_PER_THREAD; i++)
		if (self->owners[i] == profiler)
			counter_group_close(&self->groups[i], true);
}

void thread_counters_close_all(bool after_fork)
{
	struct thread_counters *counters = MOVE(self);

	for (size_t i = 0; counters && i < GROUPS_PER_THREAD; i++)
		counter_group_close(&counters->groups[i], !after_fork);
	host_free(counters, sizeof(*counters));
}

size_t schedscope_counters_read(struct schedscope_profiler *profiler, struct schedscope_value *out,
				size_t capacity)
{
	struct schedscope_value values[SCHEDSCOPE_MAX_REGISTERED];
	struct counter_group *group = counter_group_of(profiler);

	return values_copy(out, capacity, values,
			   group ? counter_group_measure(group, &group->last, values) : 0);
}
