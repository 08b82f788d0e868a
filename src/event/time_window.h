/* The part of a trace that --from and --to choose. */
#pragma once

#include "event/moment.h"
#include "event/trace_format.h"

/* Times on the trace's clock. `to` is UINT64_MAX for the trace's end. */
struct window {
	uint64_t from;
	uint64_t to;
};

/* The stretches of a window that none of several files covers. A zeroed struct is empty. */
struct missing_time {
	struct window *items; /* In order. The first can begin before the trace's clock did, and so wrap. */
	size_t count;
	size_t capacity;
	uint64_t inside_ns; /* Leaves out what is before the first file and after the last. */
};

int window_resolve(struct moment from, struct moment to, uint64_t start, const struct machine_info *machine,
		   struct window *window, struct schedscope_error *err);

/* The error for a window that begins after the trace has ended. */
int window_past_end(uint64_t start, uint64_t end, struct schedscope_error *err);
