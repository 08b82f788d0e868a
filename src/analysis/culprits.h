/* The occupants of a CPU, summed by name. Past a limit, the smallest names give way. */
#pragma once

#include "analysis/blame.h"

enum {
	CULPRIT_LIMIT = 24,
	CULPRIT_IDS = 32
};

struct culprit {
	struct comm comm;
	uint64_t ns;
	int16_t prio; /* The most favoured one seen. */
	bool one_process;
	bool more_threads; /* There were more threads than `tids` holds. */
	int32_t pid;
	int32_t parent_pid; /* 0 unless all the threads have the same parent. */
	uint32_t thread_count;
	int32_t tids[CULPRIT_IDS];
};

/* A zeroed struct is empty. */
struct culprits {
	struct culprit *items;
	size_t count;
	size_t capacity;
	uint64_t total_ns; /* Includes the names that gave way. */
};

/* Returns false when out of memory. */
bool culprits_add(struct culprits *culprits, const struct cpu_occupant *occupants, size_t count);

/* Returns the time in interrupt handlers: CAUSE_IRQ, less the culprits that are interrupt threads. */
static inline uint64_t culprits_handler_ns(const struct culprits *culprits,
					   const uint64_t breakdown[CAUSE_COUNT])
{
	uint64_t by_irq_threads =
		culprits->total_ns - breakdown[CAUSE_CONTENTION] - breakdown[CAUSE_REALTIME];

	return breakdown[CAUSE_IRQ] - by_irq_threads;
}

/* Puts the largest first. */
void culprits_sort(struct culprits *culprits);

void culprits_release(struct culprits *culprits);
