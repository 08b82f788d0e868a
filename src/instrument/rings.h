/*
 * The program's rings. One starts small, doubles while its readers are behind, and shrinks once its pages
 * have been reclaimed, so it holds about what its thread writes in one period. Safe in a signal handler.
 */
#pragma once

#include "instrument/shared.h"

struct ring_mapping {
	struct shm_header *header;
	struct shm_ring *ring;
	uint8_t *bytes; /* The table of names lies before them, and room for one more record behind them. */
	_Atomic uint32_t capacity; /* The size that it may grow to; 0 until it is ready. */
	_Atomic uint32_t charge;   /* Its part of the process's budget. */
	_Atomic bool is_taken;
	uint32_t size;	   /* This and the next are for the thread that has taken it. */
	uint64_t next_try; /* Of waiting or growing, after that has failed. */
};

/* Returns NULL if there is no more room. */
struct ring_mapping *rings_take(struct shm_header *header, uint32_t capacity);

/* Returns the position up to which the ring can be written, and tries for `needed` bytes. It can resize. */
uint64_t ring_make_room(struct ring_mapping *mapping, uint64_t head, size_t needed);

/* Frees the pages of one ring that hold nothing unread, or of all for NULL. */
void rings_reclaim(struct ring_mapping *mapping);

/* Returns NULL for one that is not ready. */
struct ring_mapping *rings_at(size_t index);

/* The sum of their heads. */
uint64_t rings_bytes_written(void);

/* As shared_forget(). */
void rings_forget(enum release how);
