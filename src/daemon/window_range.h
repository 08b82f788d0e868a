/* A run of pieces that is on its way to a file or a client. A zeroed struct is empty. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/ledger.h"
#include "event/trace_format.h"
#include "perfetto/window_part.h"

struct clip {
	struct piece **pieces;
	size_t count;
	size_t capacity;
	uint64_t bytes;
	struct piece_label first; /* Of the trace's head. */
	struct piece_label last;
	uint64_t wall_start;
	struct ledger left_out;
	bool out_of_memory;
};

/* Adds the opening of a trace whose head has that label. */
void clip_open(struct clip *clip, const struct machine_info *machine, struct piece_label head);

/* Takes a reference of its own. */
void clip_add(struct clip *clip, struct piece *piece);

/* Has the trace say that it leaves this out too. `time` is its end. */
void clip_add_left_out(struct clip *clip, const struct ledger *left_out, uint64_t time);

void clip_add_bytes(struct clip *clip, const void *bytes, size_t size);

struct clip_text {
	char text[320];
};

/* "6.0 s, 500 KiB; the trigger is marked at +5.000s. Lost: none." `marked_at` can be 0. */
struct clip_text clip_describe(const struct clip *clip, uint64_t marked_at);

/* Returns 0, or a negative errno value. */
int clip_write(const struct clip *clip, int fd);

/* Hands the pieces over, and leaves a clip that can take the rest of the same trace. */
struct clip clip_take(struct clip *clip);

void clip_release(struct clip *clip);
