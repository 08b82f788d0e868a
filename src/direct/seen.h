/* What one group of CPUs has seen of each thread while its events bypassed the model. */
#pragma once

#include "model/bypass.h"
#include "records.h"

/*
 * A stamp has an event's time, since the bypass began, above a few of its details. A group goes through its
 * CPUs one by one and not in the order of time, and keeps the larger stamp.
 */
#define SEEN_CPU 0, 10
#define SEEN_DETAIL 10, 10 /* A priority, a record's state with its flag for I/O, or the CPU of a wakeup. */
#define SEEN_TIME 20, 44

struct seen_thread {
	uint64_t key; /* It has the tid, and above it the id of the bundle in which `comm_index` is the name's
			 place. */
	uint32_t comm_index;
	uint64_t in;
	uint64_t out;
	uint64_t woken;
	uint64_t moved;
	union {
		struct comm comm;
		struct seen_thread *next_spare;
	};
};

/* A zeroed struct is empty. */
struct seen_table {
	struct map by_tid;
	struct seen_block *blocks;
	size_t left_in_block;
	struct seen_thread *spare;
};

static inline struct seen_thread *seen_find(const struct seen_table *table, int32_t tid)
{
	return map_get(&table->by_tid, (uint32_t)tid);
}

/* Returns NULL when out of memory. */
struct seen_thread *seen_add(struct seen_table *table, const struct task *task);

void seen_remove(struct seen_table *table, int32_t tid);

/* Keeps in `sum` the later of each pair of stamps. */
void seen_merge(struct seen_thread *sum, const struct seen_thread *thread);

/* `base` is the time from which stamps count. */
struct sightings seen_sightings(const struct seen_thread *thread, uint64_t base);

void seen_release(struct seen_table *table);
