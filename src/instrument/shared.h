/*
 * The program's shared memory, and meeting its readers. A process has one timeline and the simple calls take
 * no handle, so unlike our other libraries this one has global state. All of this is safe in a signal
 * handler.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "apps/protocol.h"

/* Makes the memory and calls the collectors, the first time. Returns NULL if that failed. */
struct shm_header *shared_get(void);

/* Maps a new part of the memory, also if the program has closed its descriptor. NULL if there is no room. */
uint8_t *shared_map(size_t size, uint64_t *offset);

/* Stops keeping records for collectors that have died. It checks at most every 100 ms. */
void shared_drop_dead_readers(uint64_t now);

/* Calls the collectors that have long not answered, and stops keeping records for those that have gone. */
void shared_repeat_calls(uint64_t now);

enum release {
	RELEASE_NOTHING,
	RELEASE_UNMAP,
	RELEASE_BLANK /* This leaves private, empty pages, for threads that may still write there. */
};

void shared_release_mapping(void *bytes, size_t size, enum release how);

/*
 * Lets go of the memory. The child of a fork then starts anew at its next call. RELEASE_BLANK is for
 * unloading, and is final.
 */
void shared_release(enum release how);

/* Returns a random number that stands for this process. It is never 0. */
uint64_t shared_process_id(void);
