#include "direct/seen.h"

#include "base/macros.h"
#include "event/trace_format.h"

enum {
	THREADS_PER_BLOCK = 255,
	STATE_BITS = 4
};

_Static_assert(TRACE_MAX_CPUS <= 1 << 10, "a stamp must hold any CPU's number");

/* Threads that are first seen together tend to run together, so they lie side by side. */
struct seen_block {
	_Alignas(64) struct seen_thread threads[THREADS_PER_BLOCK];
	struct seen_block *next;
};

static struct seen_thread *allocate(struct seen_table *table)
{
	struct seen_thread *thread = table->spare;

	if (thread) {
		table->spare = thread->next_spare;
		return thread;
	}
	if (!table->left_in_block) {
		struct seen_block *block = aligned_alloc(_Alignof(struct seen_block), sizeof(*block));

		if (!block)
			return NULL;
		block->next = table->blocks;
		table->blocks = block;
		table->left_in_block = THREADS_PER_BLOCK;
	}
	return &table->blocks->threads[THREADS_PER_BLOCK - table->left_in_block--];
}

struct seen_thread *seen_add(struct seen_table *table, const struct task *task)
{
	struct seen_thread *thread = allocate(table);

	if (!thread || !map_put(&table->by_tid, (uint32_t)task->tid, thread))
		return NULL;
	*thread = (struct seen_thread){ .comm = task->comm };
	return thread;
}

void seen_remove(struct seen_table *table, int32_t tid)
{
	struct seen_thread *thread = seen_find(table, tid);

	if (!thread)
		return;
	map_remove(&table->by_tid, (uint32_t)tid);
	thread->next_spare = table->spare;
	table->spare = thread;
}

void seen_merge(struct seen_thread *sum, const struct seen_thread *thread)
{
	sum->in = MAX(sum->in, thread->in);
	sum->out = MAX(sum->out, thread->out);
	sum->woken = MAX(sum->woken, thread->woken);
	sum->moved = MAX(sum->moved, thread->moved);
}

static struct sighting sighting_of(uint64_t stamp, uint64_t base)
{
	return (struct sighting){ stamp ? base + BITS_GET(SEEN_TIME, stamp) : 0,
				  (uint16_t)BITS_GET(SEEN_CPU, stamp) };
}

struct sightings seen_sightings(const struct seen_thread *thread, uint64_t base)
{
	uint64_t leaving = BITS_GET(SEEN_DETAIL, thread->out);

	return (struct sightings){
		.in = sighting_of(thread->in, base),
		.out = sighting_of(thread->out, base),
		.woken = sighting_of(thread->woken, base),
		.moved = sighting_of(thread->moved, base),
		.prio = (int16_t)(BITS_GET(SEEN_DETAIL, thread->in) - 1),
		.left_in = (uint16_t)(1U << leaving % (1U << STATE_BITS) >> 1),
		.io_wait = leaving >> STATE_BITS,
		.woken_to = (uint16_t)BITS_GET(SEEN_DETAIL, thread->woken),
	};
}

void seen_release(struct seen_table *table)
{
	for (struct seen_block *block; (block = table->blocks); free(block))
		table->blocks = block->next;
	map_release(&table->by_tid, NULL);
	*table = (struct seen_table){ 0 };
}
