/* The BPF programs of probes, and what they are attached to. Everything ends with its descriptor. */
#pragma once

#include "capture/programs.h"
#include "probes/probe.h"

/* A probe that has been given its place in the maps. */
struct attached_probe {
	struct probe *probe;
	int *links;			 /* There is one for each point, and it is -1 when detached. */
	struct probes_bpf *own_programs; /* Only a kernel function has these. */
};

/*
 * A zeroed struct can be closed. One thread at a time adds and detaches probes. Another may read the ring and
 * the shared memory meanwhile, and the rows of `points` and `probes` that the kernel has mentioned there.
 */
struct probe_programs {
	const struct programs *scheduler;
	struct probes_bpf *skeleton;
	struct probe_shared *shared;
	struct ringbuf ring;
	struct attached_probe probes[PROBE_LIMIT];
	_Atomic size_t probe_count;
	const struct probe_point *points[PROBE_SITE_LIMIT];
	size_t point_count;
};

/* Call this before the scheduler's handlers are attached, so that a call is left before its thread's switch.
 */
int probe_programs_open(struct probe_programs *programs, const struct programs *scheduler,
			uint64_t buffer_bytes, struct schedscope_error *err);

/* These take over the probe. The first attaches it to the file, in every process. */
int probe_programs_add(struct probe_programs *programs, struct probe *probe, int file,
		       struct schedscope_error *err);

/* `has_btf` says that the points read the arguments of fentry and fexit, and not registers. */
int probe_programs_add_in_kernel(struct probe_programs *programs, struct probe *probe, bool has_btf,
				 struct schedscope_error *err);

/* Returns whether fentry works for that function here. */
bool probe_programs_can_fentry(struct probe_programs *programs, const char *function);

/* This takes the kernel tens of milliseconds for each point. */
void probe_programs_detach(struct probe_programs *programs, size_t index);

void probe_programs_close(struct probe_programs *programs);
