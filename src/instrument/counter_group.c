#include "instrument/counter_group.h"

#include <linux/perf_event.h>
#include <math.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "instrument/host.h"

#ifdef __x86_64__
enum {
	CAN_READ_DIRECTLY = true
};

/*
 * Reads with rdpmc. Returns false unless the counter is on the hardware now and always has been, since only
 * the kernel knows the times otherwise.
 */
static bool read_directly(const volatile struct perf_event_mmap_page *page, struct reading *reading)
{
	uint32_t sequence;

	do {
		sequence = page->lock;
		atomic_signal_fence(memory_order_seq_cst);

		uint32_t index = page->index, unused_bits = 64U - page->pmc_width;

		*reading =
			(struct reading){ (uint64_t)page->offset, page->time_enabled, page->time_running, 0 };
		if (!page->cap_user_rdpmc || !index || reading->enabled_ns != reading->running_ns)
			return false;
		reading->count += (uint64_t)((int64_t)(__builtin_ia32_rdpmc((int)index - 1) << unused_bits) >>
					     unused_bits);
		atomic_signal_fence(memory_order_seq_cst);
	} while (page->lock != sequence);
	return true;
}
#else
enum {
	CAN_READ_DIRECTLY = false
};

static bool read_directly(const volatile struct perf_event_mmap_page *page, struct reading *reading)
{
	return false;
}
#endif

/* Counters share one inode, so only its id tells ours from whatever the program has opened in its place. */
static bool is_still_ours(const struct counter_group *group, size_t index)
{
	uint64_t id = 0;

	return group->fds[index] >= 0 && ioctl(group->fds[index], PERF_EVENT_IOC_ID, &id) == 0 &&
	       id == group->ids[index];
}

static void open_counter(struct counter_group *group, size_t index)
{
	const struct counter *counter = &group->batch.counters[index];
	int fd = group->fds[index] = counter->is_missing ? -1 : counter_open(counter, group->tid, -1);
	void *page = MAP_FAILED;

	if (fd >= 0)
		ioctl(fd, PERF_EVENT_IOC_ID, &group->ids[index]);
	if (CAN_READ_DIRECTLY && !group->tid && fd >= 0 && counter->type != PERF_TYPE_SOFTWARE)
		page = mmap(NULL, (size_t)getpagesize(), PROT_READ, MAP_SHARED, fd, 0);
	group->pages[index] = page == MAP_FAILED ? NULL : page;
}

static void unmap_page(const struct counter_group *group, size_t index)
{
	if (group->pages[index])
		munmap((void *)group->pages[index], (size_t)getpagesize());
}

void counter_group_open(struct counter_group *group, pid_t tid)
{
	HOST_GUARDED;

	group->tid = tid;
	for (size_t i = 0; i < group->batch.count; i++)
		open_counter(group, i);
	counter_group_read(group, &group->last);
}

static bool read_through_kernel(struct counter_group *group, size_t index, struct reading *reading)
{
	HOST_GUARDED;

	if (group->fds[index] >= 0 && !is_still_ours(group, index)) {
		unmap_page(group, index);
		open_counter(group, index);
	}
	return group->fds[index] >= 0 && read(group->fds[index], reading, offsetof(struct reading, id)) > 0;
}

/* A counter that cannot be read gets a count that no real one has. */
void counter_group_read(struct counter_group *group, struct readings *readings)
{
	for (size_t i = 0; i < group->batch.count; i++) {
		struct reading *reading = &readings->items[i];

		if (!(group->pages[i] && read_directly(group->pages[i], reading)) &&
		    !read_through_kernel(group, i, reading))
			*reading = (struct reading){ .count = UINT64_MAX };
		reading->id = group->ids[i];
	}
	readings->time = clock_ns(CLOCK_MONOTONIC);
}

struct schedscope_value value_without_number(const struct counter *counter, enum schedscope_status status)
{
	struct schedscope_value value = { .value = NAN, .status = status, .mode = counter->mode };

	memcpy(value.name, counter->name, sizeof(value.name));
	return value;
}

static struct schedscope_value value_between(const struct counter *counter, struct reading start,
					     struct reading end, uint64_t ns)
{
	struct schedscope_value value = value_without_number(counter, SCHEDSCOPE_MISSING);

	if (start.count == UINT64_MAX || end.count == UINT64_MAX || start.id != end.id)
		return value;
	if (counter->mode == SCHEDSCOPE_MODE_RAW)
		start = (struct reading){ 0 };

	uint64_t enabled = end.enabled_ns - start.enabled_ns, running = end.running_ns - start.running_ns;

	if (enabled && !running)
		return value;
	value.status = running < enabled ? SCHEDSCOPE_MULTIPLEXED : SCHEDSCOPE_MEASURED;
	value.value = (double)(end.count - start.count) *
		      (running < enabled ? (double)enabled / (double)running : 1);
	if (counter->mode == SCHEDSCOPE_MODE_RATE)
		value.value *= (double)NS_PER_S / (double)MAX(ns, 1);
	return value;
}

size_t counter_group_measure(struct counter_group *group, struct readings *since,
			     struct schedscope_value *values)
{
	struct readings now;

	counter_group_read(group, &now);
	for (size_t i = 0; i < group->batch.count; i++) {
		values[i] = value_between(&group->batch.counters[i], since->items[i], now.items[i],
					  now.time - since->time);
		since->items[i] = now.items[i];
	}
	since->time = now.time;
	return group->batch.count;
}

void counter_group_close(struct counter_group *group, bool has_pages)
{
	HOST_GUARDED;

	for (size_t i = 0; i < group->batch.count; i++) {
		if (has_pages)
			unmap_page(group, i);
		if (is_still_ours(group, i))
			close(group->fds[i]);
	}
	group->batch.count = group->batch.generation = 0;
}
