/* The latest preambles and chunks of a trace. It always begins with a preamble. A zeroed struct is empty. */
#pragma once

#include "daemon/window_range.h"

struct window_part_list {
	struct window_part *first;
	struct window_part *last;
	uint64_t bytes;
	uint64_t start_bytes; /* The size of the latest preamble, or of the latest open sections. */
	uint64_t bytes_since; /* The size of the parts after that. */
};

struct history {
	struct window_part_list sched; /* Holds all but the programs' parts. */
	/* It begins with the open sections of the first preamble, or later ones. */
	struct window_part_list apps;
	struct window_part *trailer; /* It ends the trace at the latest cut. */
	uint64_t parts;		     /* Counts the parts ever added. */
	uint64_t evicted_until;	     /* Earlier time was dropped for want of memory. */
};

/* What a history is to keep. */
struct history_needs {
	uint64_t from; /* The trace is kept from this time on, as far as memory allows. */
	uint64_t memory;
	/* From this time on it is kept whatever the memory. Both pins are UINT64_MAX for none. */
	uint64_t pinned;
	uint64_t pinned_apps;
};

/* Takes over the caller's reference. */
void history_add(struct history *history, struct window_part *part);

static inline uint64_t history_bytes(const struct history *history)
{
	return history->sched.bytes + history->apps.bytes;
}

/* Drops what is not needed. Returns false if pinned parts keep the history above its memory. */
bool history_trim(struct history *history, struct history_needs needs, struct ledger *ledger);

/*
 * Makes a trace from the last preamble at or before `from`, or else from the first. The last part added must
 * be a trailer. The trace says that it lacks `left_out`, and any programs' events that were evicted.
 */
void history_range(const struct history *history, uint64_t from, const struct machine_info *machine,
		   struct ledger *left_out, struct window_range *range);

void history_release(struct history *history);
