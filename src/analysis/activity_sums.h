/* What a CPU or a thread was busy with, and for how long. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum activity_kind {
	ACTIVITY_BURST, /* Interrupt handlers that no tracepoint names. */
	ACTIVITY_IRQ,
	ACTIVITY_SOFTIRQ,
	ACTIVITY_SYSCALL,
	ACTIVITY_WORK,
	ACTIVITY_IDLE_STATE,
};

const char *activity_kind_name(enum activity_kind kind);

struct activity {
	enum activity_kind kind;
	uint32_t name; /* In the model's string pool. */
	uint64_t ns;
};

enum {
	ACTIVITY_LIMIT = 8
};

/* Past the limit, the smallest activity gives way. A zeroed struct is empty. */
struct activity_sums {
	struct activity items[ACTIVITY_LIMIT];
	size_t count;
};

void activity_sums_add(struct activity_sums *sums, struct activity activity);

/* Puts the largest first. */
void activity_sums_sort(struct activity_sums *sums);
