/* A run of a window's parts that is on its way to a file or a client. A zeroed struct is empty. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/ledger.h"
#include "event/trace_format.h"
#include "perfetto/window_part.h"

struct window_range {
	struct window_part **parts;
	size_t count;
	size_t capacity;
	uint64_t bytes;
	struct window_part_label first; /* The label of the trace's preamble. */
	struct window_part_label last;
	uint64_t wall_start;
	struct ledger left_out;
	bool is_broken; /* Memory ran out for a part. That fails this range, and not the recording. */
};

/* Adds the opening of a trace whose preamble has that label. */
void window_range_open(struct window_range *range, const struct machine_info *machine,
		       struct window_part_label preamble);

/* Adds the part, and takes a reference of its own. */
void window_range_add(struct window_range *range, struct window_part *part);

/* Has the trace say that it lacks `left_out` too. `time` is the trace's end. */
void window_range_add_left_out(struct window_range *range, const struct ledger *left_out, uint64_t time);

void window_range_add_bytes(struct window_range *range, const void *bytes, size_t size);

struct window_range_text {
	char text[320];
};

/*
 * Returns a text such as "6.0 s, 500 KiB; the trigger is marked at +5.000s. Lost: none." `marked_at` can be
 * 0.
 */
struct window_range_text window_range_describe(const struct window_range *range, uint64_t marked_at);

/* Returns 0, or a negative errno value. */
int window_range_write(const struct window_range *range, int fd);

/* Hands the parts over, and leaves a range that can take the rest of the same trace. */
struct window_range window_range_take(struct window_range *range);

void window_range_release(struct window_range *range);
