/*
 * The program's rings. One starts small, doubles while its readers are behind, and shrinks once its pages
 * have been reclaimed, so it holds about what its thread writes in one period. Safe in a signal handler.
 */
#pragma once

#include "instrument/shared.h"

struct ring_mapping {
	struct shm_header *header;
	struct shm_ring *ring;
	uint8_t *bytes; /* The table of names precedes the ring, and room for one more record follows it. */
	_Atomic uint32_t capacity; /* The size that it may grow to; 0 until it is ready. */
	_Atomic uint32_t charge;   /* Its part of the process's budget. */
	_Atomic bool is_taken;
	uint32_t size;	   /* Only the thread that has taken the ring may use `size` and `next_try`. */
	uint64_t next_try; /* When to try waiting or growing again, after a failure. */
};

/* Gives the caller a ring that can grow to `capacity`. Returns NULL if there is no room for another. */
struct ring_mapping *rings_take(struct shm_header *header, uint32_t capacity);

/* Tries to make room for `needed` bytes, which can resize the ring. Returns how far it may be written. */
uint64_t ring_make_room(struct ring_mapping *mapping, uint64_t head, size_t needed);

/* Frees the pages of one ring that hold nothing unread, or of all for NULL. */
void rings_reclaim(struct ring_mapping *mapping);

/* Returns NULL if that ring is not ready. */
struct ring_mapping *rings_at(size_t index);

/* Returns how many bytes were ever written to all rings. */
uint64_t rings_bytes_written(void);

/* Lets go of every ring, for the same occasions as shared_release(). */
void rings_release(enum release how);
