/* The tracepoints that a capture records beside the scheduler's, each ready for a handler. */
#pragma once

#include <schedscope/capture.h>

#include "base/warnings.h"
#include "ftrace/glob.h"
#include "ftrace/record_decode.h"
#include "model/model.h"

enum handler {
	/* The event gets a copy of a pattern program, which reads the kernel's own record. */
	HANDLER_PATTERN,
	HANDLER_SYSCALL_ENTER,
	HANDLER_SYSCALL_EXIT,
	HANDLER_MARKER,
	HANDLER_COUNT,
};

struct selected_tracepoint {
	const char *path; /* "group/name". */
	enum handler handler;
	bool required;
	struct record_decoder decoder;
	struct tracepoint_plan plan;
	uint64_t truncated;
	uint64_t shed; /* Counts those that we dropped to keep up with the scheduler's events. */
	/* Counts those that the kernel skipped, because a handler was already running on that CPU. */
	uint64_t skipped;
	uint64_t reported; /* Counts the losses of all kinds that the model has heard of. */
};

/* A zeroed struct is empty. */
struct tracepoint_set {
	struct selected_tracepoint *events; /* Each plan's index is its place here. */
	size_t count;
	size_t capacity;
};

/* Declares the events' types in the model, and adds their filters' patterns to `globs`. */
int tracepoint_set_build(struct tracepoint_set *set, const struct schedscope_capture_options *options,
			 struct model *model, struct globs *globs, struct warnings *warnings,
			 struct schedscope_error *err);

bool tracepoint_set_needs_symbols(const struct tracepoint_set *set);

void tracepoint_set_release(struct tracepoint_set *set);
