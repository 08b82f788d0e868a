/* Part of a trace that is kept in memory. Once made it never changes, so threads can share it. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>

/* A trace is an opening, one preamble, the chunks that follow it, and the trailer of the last chunk.
 * Programs' events are in parts of their own, so that a window can drop them sooner than the rest. */
enum window_part_kind {
	WINDOW_PART_CHUNK,
	WINDOW_PART_PREAMBLE, /* A preamble is several parts, with its open sections among them. */
	WINDOW_PART_TRAILER,
	WINDOW_PART_SECTIONS,  /* The open sections at a cut, from which programs' events can be read. */
	WINDOW_PART_APPS,      /* Programs' events. They belong to the next chunk, like the next two kinds. */
	WINDOW_PART_BACKDATED, /* A struct backdated, and not packets. */
	WINDOW_PART_LEDGER,    /* A struct ledger of what the chunk leaves out, and not packets. */
};

struct window_part_label {
	enum window_part_kind kind;
	uint64_t time;	     /* The time of the cut. */
	uint64_t app_events; /* How many events programs had sent by then. Chunks leave it at 0. */
};

struct window_part {
	struct window_part *next; /* For the one list that it is on. */
	uint64_t number;	  /* Orders the part among those of other lists. */
	_Atomic uint32_t references;
	struct window_part_label label;
	size_t size;
	uint8_t bytes[];
};

/* Returns NULL when out of memory. */
static inline struct window_part *window_part_new(struct window_part_label label, size_t size)
{
	struct window_part *part = malloc(sizeof(*part) + size);

	if (part) {
		part->next = NULL;
		atomic_init(&part->references, 1);
		part->label = label;
		part->size = size;
	}
	return part;
}

static inline struct window_part *window_part_hold(struct window_part *part)
{
	part->references++;
	return part;
}

/* Accepts NULL. */
static inline void window_part_drop(struct window_part *part)
{
	if (part && --part->references == 0)
		free(part);
}
