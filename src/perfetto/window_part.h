/* Part of a trace that is kept in memory. Once made it never changes, so threads can share it. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>

/*
 * A trace is an opening, one head, the chunks that follow that head, and the tail of the last chunk.
 * Programs' events are in pieces of their own, so that a window can drop them sooner than the rest.
 */
enum piece_kind {
	PIECE_CHUNK,
	PIECE_HEAD, /* It is several pieces, with its open sections among them. */
	PIECE_TAIL,
	PIECE_SECTIONS,	 /* The open sections at a cut, from which programs' events can be read. */
	PIECE_APPS,	 /* Programs' events. They belong to the next chunk, like the next two kinds. */
	PIECE_BACKDATED, /* A struct backdated, and not packets. */
	PIECE_LEDGER,	 /* A struct ledger of what the chunk leaves out, and not packets. */
};

struct piece_label {
	enum piece_kind kind;
	uint64_t time;	     /* Of the cut. */
	uint64_t app_events; /* Until then, for a head, a tail or open sections. */
};

struct piece {
	struct piece *next; /* For the one list that it is on. */
	uint64_t number;    /* Orders it among the pieces of other lists. */
	_Atomic uint32_t references;
	struct piece_label label;
	size_t size;
	uint8_t bytes[];
};

/* Returns NULL when out of memory. */
static inline struct piece *piece_new(struct piece_label label, size_t size)
{
	struct piece *piece = malloc(sizeof(*piece) + size);

	if (piece) {
		piece->next = NULL;
		atomic_init(&piece->references, 1);
		piece->label = label;
		piece->size = size;
	}
	return piece;
}

static inline struct piece *piece_hold(struct piece *piece)
{
	piece->references++;
	return piece;
}

/* Accepts NULL. */
static inline void piece_drop(struct piece *piece)
{
	if (piece && --piece->references == 0)
		free(piece);
}
