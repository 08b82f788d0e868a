/* Made-up records go through stages and rings, and then through all that follows those in a capture. */
#pragma once

#include "direct/direct.h"

struct fake_ring {
	struct block *blocks;
	size_t count;
	size_t capacity;
} __attribute__((aligned(64)));

struct fake_kernel {
	struct stage stages[TRACE_MAX_CPUS];
	struct fake_ring rings[GROUP_LIMIT];
	uint64_t now;
	bool drops[TRACE_MAX_CPUS]; /* The CPU's blocks find their ring full. */
	struct sorter sorter;
	struct streams streams;
	struct sleep_decoder sleeps;
	struct model model;
	struct sink *sink;
	struct writer *writer;
	struct crew *crew;
	struct direct *direct;
};

/* Each function ends the program if it fails. The first takes a zeroed struct. */
void fake_kernel_open(struct fake_kernel *kernel, struct cpu_groups groups, const char *path);

/* Begins the trace with what the sorter holds. */
void fake_kernel_start(struct fake_kernel *kernel, enum following following, uint32_t threads);

void fake_kernel_record(struct fake_kernel *kernel, uint32_t cpu, enum record_kind kind, uint64_t bits);

/* Returns the description of a task event, for the caller to fill in. */
struct task_info *fake_kernel_task_event(struct fake_kernel *kernel, uint32_t cpu, enum event_kind kind,
					 int32_t tid);

void fake_kernel_drain(struct fake_kernel *kernel, uint64_t horizon);
void fake_kernel_finish(struct fake_kernel *kernel);
void fake_kernel_close(struct fake_kernel *kernel);
