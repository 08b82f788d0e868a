/* The loaded BPF programs and their maps. */
#pragma once

#include <schedscope/capture.h>

#include "capture/kernel.h"
#include "capture/ring.h"

struct capture_bpf;

/* A zeroed struct can be unloaded. */
struct programs {
	struct capture_bpf *skeleton;
	struct kernel_support support;
	uint32_t cpus; /* Possible ones. */
	const struct stage *stages;
	struct ring event_ring;
	struct ring task_ring;
	int ring_fds[2];
	size_t description_size;
};

int programs_load(struct programs *programs, const struct schedscope_capture_options *options,
		  struct schedscope_error *err);
int programs_attach(struct programs *programs, struct schedscope_error *err);

/* Returns a descriptor from which to read a description of every task, or a negative errno value. */
int programs_open_snapshot(const struct programs *programs);

/* Has a CPU record what it runs. Returns 0, also for one that is offline, or a negative errno value. */
int programs_probe_cpu(const struct programs *programs, uint32_t cpu);

/* Returns how often the kernel has skipped a handler because that one was already running on the CPU. */
uint64_t programs_missed_runs(const struct programs *programs);

void programs_detach(struct programs *programs);
void programs_unload(struct programs *programs);
