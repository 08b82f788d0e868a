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

/* Stops waiting for collectors that have died. It looks only now and then. */
void shared_drop_dead_readers(uint64_t now);

/* Calls the collectors that have long not answered, and stops keeping records for those that have gone. */
void shared_repeat_calls(uint64_t now);

enum release {
	RELEASE_NOTHING,
	RELEASE_UNMAP,
	RELEASE_BLANK /* Leaves empty pages of the process's own, for threads that may still write there. */
};

void shared_release(void *bytes, size_t size, enum release how);

/* For the child of a fork, which starts again at its next call; and, with RELEASE_BLANK, for unloading. */
void shared_forget(enum release how);

/* Random, and never 0. */
uint64_t shared_process_id(void);
