/*
 * A source turns one kind of input into events in the sorter, and says up to when they are complete. To add
 * one, define a struct source in a file of its own, declare it below, and give it a row in capture.c.
 */
#pragma once

#include "capture/capture.h"

/* Ample time for a handler's stores to become visible, and for clocks to agree across CPUs. */
#define SETTLE_TIME (100 * NS_PER_US)

/* One pass over the rings. */
struct round {
	uint64_t horizon; /* Every store from before this time is visible. */
	bool is_strained; /* The scheduler's events are at risk, so others should be dropped. */
};

/* One drain: up to a few rounds, and then the release of events to the model. */
struct drain {
	uint64_t limit;	    /* The trace ends at this time. */
	uint64_t pause_at;  /* The watermark stops here once; UINT64_MAX for no such time. */
	bool counts_misses; /* It is time to read the counters that cost a system call. */
};

static inline bool drain_may_end_trace(const struct drain *drain, uint64_t watermark)
{
	return watermark >= MIN(drain->pause_at, drain->limit);
}

/*
 * The functions are listed in the order of a capture's life. Any can be NULL. They run on the draining
 * thread, so none from `read_ring` to `next_due` may wait for anything outside the process.
 */
struct source {
	size_t state_size; /* The capture allocates `state`, and zeroes it. */

	/* Returns whether the options ask for this source. If they do not, nothing else is called. */
	bool (*is_wanted)(const struct schedscope_capture_options *options);

	/* Checks the options, and adds what the source needs to the request for the BPF programs. */
	int (*prepare)(void *state, struct capture *capture, struct programs_request *request,
		       struct schedscope_error *err);

	/* Is called once the programs are loaded. A source claims its lanes and watches its descriptors here.
	 */
	int (*open)(void *state, struct capture *capture, const struct schedscope_capture_options *options,
		    struct schedscope_error *err);

	/* Is called once the programs are attached. Events from now on only bring the model up to date. */
	int (*start)(void *state, struct capture *capture, struct schedscope_error *err);

	/* The trace does not begin while this returns true, so it must give up after a while. */
	bool (*is_starting)(void *state, struct capture *capture);

	/* Is called once the model is up to date. The trace begins at the watermark. */
	int (*begin)(void *state, struct capture *capture, struct schedscope_error *err);

	/*
	 * These two push events to the sorter, and return the time up to which the source has pushed them
	 * all, or UINT64_MAX. The first is for a ring with stages, and is repeated while it falls short of
	 * the horizon. The second follows once.
	 */
	uint64_t (*read_ring)(void *state, struct capture *capture, const struct round *round);
	uint64_t (*drain)(void *state, struct capture *capture, const struct drain *drain);

	/* Is called once the model has caught up with the new watermark. */
	int (*after_drain)(void *state, struct capture *capture, const struct drain *drain,
			   struct schedscope_error *err);

	/* Returns when the source next needs a drain that no descriptor will ask for, or UINT64_MAX. */
	uint64_t (*next_due)(const void *state, uint64_t now);

	/* Finishes what is under way, so that the last drains get it. */
	void (*stop)(void *state, struct capture *capture);

	/* Is called after the last drain. It lets go of whatever would still burden the machine. */
	void (*detach)(void *state);

	/* Releases what the state holds, however far the functions above have come. */
	void (*close)(void *state);
};

extern const struct source sched_source, packet_source, task_source, sleep_source, poll_source,
	tracepoint_source, stack_source, app_source, probe_source, pod_source;

/* Returns the first of `count` new lanes of the sorter. At equal times, lanes that were claimed earlier go
 * first. */
size_t source_claim_lanes(struct capture *capture, size_t count);

/* Has each wakeup of the descriptor lead to a drain. */
int source_watch(const struct capture *capture, int fd, struct schedscope_error *err);

/* Returns the kernel's symbols, which the first call loads. If they are hidden, it adds a warning. */
const struct symbols *source_kernel_symbols(struct capture *capture);
