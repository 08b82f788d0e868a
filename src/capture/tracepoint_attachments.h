/* The handlers of the user's tracepoints: a copy of a pattern for each, attached through a perf event. */
#pragma once

#include "capture/tracepoint_set.h"

struct capture_bpf;

/* A zeroed struct can be closed. */
struct attachments {
	struct attachment {
		int program_fd; /* Negative if the kernel refused the program. */
		int perf_fd;	/* -1 if the program is the skeleton's own, or is not attached. */
		uint64_t skipped;
	} * items; /* One for each event of the set. */
	size_t count;
};

/* Chooses the skeleton's programs for the events, and gives them their plans. Call it before loading. */
void attachments_configure(struct capture_bpf *skeleton, const struct tracepoint_set *set);

/* An event that is not required only gets a warning if the kernel refuses it. */
int attachments_open(struct attachments *attachments, const struct capture_bpf *skeleton,
		     const struct tracepoint_set *set, struct warnings *warnings,
		     struct schedscope_error *err);

/* Returns how often the kernel has skipped an event's handler since the last call. */
uint64_t attachments_take_skipped(struct attachments *attachments, size_t index);

/* Returns at once. The kernel takes a while over each tracepoint, so a process of its own waits for that. */
void attachments_close(struct attachments *attachments);
