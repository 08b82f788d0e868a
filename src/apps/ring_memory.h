/*
 * Operations on the shared memory that both a program and its readers use. They trust nothing in it, and are
 * safe in a signal handler.
 */
#pragma once

#include <stdbool.h>

#include "apps/protocol.h"

/* How many bytes before `head` some reader still needs. */
uint64_t ring_backlog_at(const struct shm_header *header, const struct shm_ring *ring, uint64_t head);

/* Frees the pages of a range that begins `start` bytes into the ring. */
typedef void ring_puncher(void *context, uint64_t start, uint64_t size);

/*
 * Frees the pages that hold nothing unread, and that the writer has not claimed. `reader` is the caller's
 * number, which is 0 inside the program. False if there was nothing to do, or the ring is being changed.
 */
bool ring_reclaim(const struct shm_header *header, struct shm_ring *ring, uint32_t reader,
		  ring_puncher *punch, void *context);

/* Clears the RECLAIMING flags that a collector of that number left behind, if it died while it reclaimed. */
void rings_forget_reclaimer(struct shm_header *header, uint32_t reader);

/* Clears the bits of collectors whose lock has gone, other than the caller's own. */
void rings_drop_dead_readers(struct shm_header *header, int fd, uint32_t caller);
