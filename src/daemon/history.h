/* The latest heads and chunks of a trace. It always begins with a head. A zeroed struct is empty. */
#pragma once

#include "daemon/window_range.h"

struct window_part_list {
	struct window_part *first;
	struct window_part *last;
	uint64_t bytes;
	uint64_t start_bytes; /* Of the latest head, or of the latest open sections. */
	uint64_t bytes_since; /* Of the pieces after those. */
};

struct history {
	struct window_part_list sched; /* All but the programs' pieces. */
	struct window_part_list
		apps; /* It begins with open sections: those of the first head, or later ones. */
	struct window_part *trailer; /* Of the latest cut. */
	uint64_t parts;		     /* Ever added. */
	uint64_t evicted_until;	     /* Earlier time was dropped for want of memory. */
};

/* What a history is to keep. */
struct history_needs {
	uint64_t from; /* A trace from this time on, as far as memory allows. */
	uint64_t memory;
	uint64_t pinned; /* From this time on, whatever the memory; UINT64_MAX for none, like the next. */
	uint64_t pinned_apps;
};

/* Takes over the caller's reference. */
void history_add(struct history *history, struct window_part *part);

static inline uint64_t history_bytes(const struct history *history)
{
	return history->sched.bytes + history->apps.bytes;
}

/* Drops what is not needed. Returns false if what is pinned keeps it above its memory. */
bool history_trim(struct history *history, struct history_needs needs, struct ledger *ledger);

/*
 * Makes a trace from the last head at or before `from`, or from the first. The last piece must be a tail.
 * The trace owns up to `left_out`, and to the programs' events that it lacks.
 */
void history_range(const struct history *history, uint64_t from, const struct machine_info *machine,
		   struct ledger *left_out, struct window_range *range);

void history_release(struct history *history);
