/* The latest spans of all threads, each linked to its thread's previous one, and a sleep also to its waker's.
 */
#pragma once

#include <stdbool.h>

#include "base/ring.h"
#include "model/task.h"

enum {
	SKIP_LEVELS = 6
};

/* A thread as it was when it ended a sleep. A zeroed struct stands for none. */
struct waker {
	uint64_t last_span;
	uint64_t running_since;
	uint32_t account; /* Its account for running. */
	uint32_t row;	  /* Its position among the threads, which a live capture does not keep. */
	uint16_t cpu;
};

enum kept_flag {
	KEPT_QUEUED = 1,    /* The CPU's slices say where the time went. */
	KEPT_WAKING = 2,    /* An idle CPU can be the reason for that wait. */
	KEPT_FOLLOWED = 4,  /* The time went to whatever the waker did. */
	KEPT_UNSETTLED = 8, /* A sleep of the thread can still get another account or waker. */
};

/* Spans are numbered from 1, and refer to earlier ones by their distance. A distance of 0 is none. */
struct kept_span {
	uint64_t start;
	uint64_t end;
	struct waker waker;
	uint32_t previous;
	uint32_t skip; /* Leads past a block of the thread's spans that ends with this one. */
	uint32_t account;
	uint32_t lock;
	uint16_t cpu;
	int16_t prio;
	uint8_t state;
	uint8_t flags;
};

static inline bool kept_span_is_sleep(const struct kept_span *span)
{
	return span->state == STATE_SLEEPING || span->state == STATE_BLOCKED;
}

/* A zeroed struct is a thread that has no spans yet. */
struct span_history {
	uint64_t last;
	uint64_t count;
	uint64_t block_ends[SKIP_LEVELS]; /* Where the thread's latest block of each size ended. */
};

typedef RING(struct kept_span) span_store;

/* Returns NULL if the span is none, or is no longer kept. */
static inline struct kept_span *span_store_at(const span_store *store, uint64_t number)
{
	return number > RING_FIRST(store) ? RING_AT(store, number - 1) : NULL;
}

static inline uint64_t span_store_back(uint64_t number, uint32_t distance)
{
	return distance ? number - distance : 0;
}

/* Adds a span to a thread's history. The store must have its room. */
void span_store_add(span_store *store, struct span_history *history, const struct kept_span *span);
