/*
 * Running sums for a crowded CPU. A wait behind many ordinary threads is only noted as a range of slices, and
 * thousands of those are billed to their culprits together, so that none needs a walk of its own.
 */
#pragma once

#include "analysis/accounts.h"
#include "base/ring.h"

enum {
	QUEUE_LOG_SLICES = 1 << 13,
	QUEUE_LOG_CATCH_UP = 64 /* After a longer pause, the log begins anew. */
};

struct logged_slice {
	uint32_t account;
	uint32_t ns;
	uint32_t unusual; /* How many earlier slices were not wholly an ordinary thread's. */
};

/* It covers the end of the slice before `first`, the slices [first, end), and the start of slice `end`. */
struct deferred_wait {
	uint64_t first;
	uint64_t end;
	uint32_t account;
	uint32_t head_ns;
	uint32_t tail_ns;
	uint32_t tail_account; /* That slice has not ended, so it is not in the log. */
	uint32_t next;	       /* One more than the index of the account's previous wait; 0 for none. */
};

/* A zeroed struct is empty. Slices have the indexes that the model gives them. */
struct queue_log {
	RING(struct logged_slice) slices;
	uint64_t first;	  /* No earlier slice is in the log. */
	uint32_t unusual; /* How many of all the slices were unusual. */
	struct deferred_wait *waits;
	size_t wait_count;
	size_t wait_capacity;
	uint64_t first_needed; /* The earliest slice of those waits. */
};

/* Makes room for slices up to `end`. Returns the index of the next one to add, or `end` if that is in vain.
 */
uint64_t queue_log_prepare(struct queue_log *log, struct accounts *accounts, uint64_t first, uint64_t end);

/* An account of 0 marks the slice as unusual. */
static inline void queue_log_add(struct queue_log *log, uint32_t account, uint32_t ns)
{
	*RING_PUSH(&log->slices) = (struct logged_slice){ account, ns, log->unusual };
	log->unusual += !account;
}

/* Whether the log holds the slices [first, end), and none of them is unusual. */
bool queue_log_is_ordinary(const struct queue_log *log, uint64_t first, uint64_t end);

/* Has the slices become culprits of the wait's account, by the time of the next flush. */
void queue_log_defer(struct queue_log *log, struct accounts *accounts, struct deferred_wait wait);

void queue_log_flush(struct queue_log *log, struct accounts *accounts);

void queue_log_release(struct queue_log *log);
