#include "instrument/rings.h"

#include <string.h>
#include <sys/mman.h>

#include "apps/ring_memory.h"
#include "base/clock.h"
#include "base/units.h"
#include "instrument/host.h"

/* All rings together may grow by this much, or by RINGS_IN_BUDGET whole rings if that is more. */
#define LEAST_BUDGET (32 * MIB)
#define SUSPICIOUS_BACKLOG MIB
#define RECLAIM_TIMEOUT (5 * NS_PER_MS)
#define RETRY_AFTER_WAITING (100 * NS_PER_MS)
#define RETRY_AFTER_GROWING NS_PER_MS

enum {
	RINGS_IN_BUDGET = 8,
	CLAIM_SIZE = SHM_SMALLEST_RING / 2,
	MARGIN = SHM_ALIGNMENT /* A mapping has this much room on each side of its ring. */
};

static struct {
	_Atomic uint32_t count;
	struct ring_mapping items[SHM_RINGS];
} rings;

/* Returns the first ring that is ready after `mapping`, or from the start for NULL. */
static struct ring_mapping *next_ring(struct ring_mapping *mapping)
{
	uint32_t count = rings.count;

	for (mapping = mapping ? mapping + 1 : rings.items; mapping < rings.items + MIN(count, SHM_RINGS);
	     mapping++)
		if (mapping->capacity)
			return mapping;
	return NULL;
}

struct ring_mapping *rings_at(size_t index)
{
	return index < SHM_RINGS && rings.items[index].capacity ? &rings.items[index] : NULL;
}

static struct ring_mapping *add_ring(struct shm_header *header, uint32_t capacity)
{
	size_t size = (size_t)capacity + 2 * MARGIN;
	uint64_t offset = 0;
	uint8_t *bytes = rings.count < SHM_RINGS ? shared_map(size, &offset) : NULL;
	uint32_t index = bytes ? rings.count++ : SHM_RINGS;

	if (index >= SHM_RINGS) {
		if (bytes)
			munmap(bytes, size);
		return NULL;
	}

	struct ring_mapping *mapping = &rings.items[index];

	mapping->is_taken = true;
	mapping->header = header;
	mapping->ring = &header->rings[index];
	mapping->bytes = bytes + MARGIN;
	mapping->charge = 0;
	mapping->ring->offset = offset + MARGIN;
	mapping->ring->size = mapping->size = SHM_SMALLEST_RING;
	mapping->capacity = capacity;
	for (uint32_t count = header->ring_count; count <= index;)
		if (atomic_compare_exchange_weak(&header->ring_count, &count, index + 1))
			break;
	return mapping;
}

/* A free ring is reused only if it has been nearly read, since a new thread should have all of its room. */
struct ring_mapping *rings_take(struct shm_header *header, uint32_t capacity)
{
	for (struct ring_mapping *mapping = NULL; (mapping = next_ring(mapping));) {
		if (mapping->capacity != capacity || mapping->is_taken ||
		    atomic_exchange(&mapping->is_taken, true))
			continue;
		if (ring_backlog_at(header, mapping->ring, mapping->ring->head) <= CLAIM_SIZE &&
		    !(mapping->ring->claim & SHM_CLAIM_RECLAIMING))
			return mapping;
		mapping->is_taken = false;
	}
	return add_ring(header, capacity);
}

/*
 * Frees the whole pages of a range. The kernel refuses those that mlockall() has locked since they were
 * mapped.
 */
static void punch_hole(void *context, uint64_t start, uint64_t size)
{
	const struct ring_mapping *mapping = context;
	uint64_t page = (uint64_t)getpagesize(), first = roundup(start, page),
		 end = (start + size) / page * page;
	HOST_GUARDED;

	if (first < end && end <= (uint64_t)mapping->capacity + MARGIN)
		madvise(mapping->bytes + first, end - first, MADV_REMOVE);
}

void rings_reclaim(struct ring_mapping *only)
{
	for (struct ring_mapping *mapping = NULL; (mapping = next_ring(mapping));)
		if (!only || mapping == only)
			ring_reclaim(mapping->header, mapping->ring, 0, punch_hole, mapping);
}

/* No unread record moves onto another, since they all fit the smaller of the two sizes. */
static void resize(struct ring_mapping *mapping, uint64_t head, uint64_t backlog, uint32_t size)
{
	uint32_t old_size = mapping->size;

	for (uint64_t position = head - backlog, part; position < head; position += part) {
		uint8_t *from = mapping->bytes + (position & (old_size - 1));
		uint8_t *to = mapping->bytes + (position & (size - 1));

		part = MIN(head - position, SHM_SMALLEST_RING - position % SHM_SMALLEST_RING);
		if (to != from)
			memcpy(to, from, part);
	}
	mapping->ring->size = mapping->size = size;
	mapping->ring->resizes++;
	/* A reader must see that count before it sees a record overwritten. */
	atomic_thread_fence(memory_order_seq_cst);
	mapping->charge = size - SHM_SMALLEST_RING;
	if (size < old_size)
		punch_hole(mapping, size, old_size - size + MARGIN);
}

static uint64_t charge_of(const struct ring_mapping *mapping)
{
	return mapping->ring->claim & SHM_CLAIM_EMPTIED ? 0 : mapping->charge;
}

/*
 * Returns whether the budget lets the ring grow to `size`, if need be after reclaiming idle rings. The charge
 * is entered first, so that threads which grow at the same time see each other.
 */
static bool charge_budget(struct ring_mapping *growing, uint32_t size)
{
	uint64_t budget = MAX(LEAST_BUDGET, (uint64_t)RINGS_IN_BUDGET * growing->capacity), total = 0;

	growing->charge = size - SHM_SMALLEST_RING;
	for (struct ring_mapping *mapping = NULL; (mapping = next_ring(mapping));)
		total += charge_of(mapping);
	for (struct ring_mapping *mapping = NULL; (mapping = next_ring(mapping));) {
		uint64_t charge = total > budget ? charge_of(mapping) : 0;

		if (charge && ring_reclaim(mapping->header, mapping->ring, 0, punch_hole, mapping))
			total -= MIN(charge, total);
	}
	if (total > budget)
		growing->charge = growing->size - SHM_SMALLEST_RING;
	return total <= budget;
}

static uint64_t backlog_of(const struct ring_mapping *mapping, uint64_t head)
{
	uint64_t backlog = ring_backlog_at(mapping->header, mapping->ring, head);

	return MIN(backlog, mapping->size);
}

static void shrink(struct ring_mapping *mapping, uint64_t head, size_t needed)
{
	uint64_t backlog = backlog_of(mapping, head);
	uint32_t size = SHM_SMALLEST_RING;

	while (size < backlog + needed)
		size *= 2;
	if (size < mapping->size)
		resize(mapping, head, backlog, size);
}

static void try_to_grow(struct ring_mapping *mapping, uint64_t head, size_t needed)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	/* Looking for dead readers takes system calls, which an ordinary burst should not make. */
	if (mapping->size >= MIN(SUSPICIOUS_BACKLOG, mapping->capacity) || now < mapping->next_try)
		shared_drop_dead_readers(now);

	uint64_t backlog = backlog_of(mapping, head);

	if (backlog + needed <= mapping->size || now < mapping->next_try)
		return;
	if (mapping->size < mapping->capacity && charge_budget(mapping, 2 * mapping->size)) {
		resize(mapping, head, backlog, 2 * mapping->size);
	} else {
		mapping->next_try = now + RETRY_AFTER_GROWING;
		shared_repeat_calls(now);
	}
}

/*
 * Waits for whoever frees the ring's pages. That takes about a millisecond, and a page fault would wait for
 * it too.
 */
static bool await_reclaimer(struct ring_mapping *mapping)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC), end = now + RECLAIM_TIMEOUT;

	if (now < mapping->next_try)
		return false;

	HOST_GUARDED;

	shared_drop_dead_readers(now);
	for (; now < end; now = clock_ns(CLOCK_MONOTONIC)) {
		clock_sleep(50 * NS_PER_US);
		if (!(mapping->ring->claim & SHM_CLAIM_RECLAIMING))
			return true;
	}
	mapping->next_try = now + RETRY_AFTER_WAITING;
	return false;
}

uint64_t ring_make_room(struct ring_mapping *mapping, uint64_t head, size_t needed)
{
	struct shm_ring *ring = mapping->ring;
	uint64_t claim;

	do {
		claim = ring->claim;
		if (claim & SHM_CLAIM_RECLAIMING && !await_reclaimer(mapping))
			return MIN(claim & SHM_CLAIM_POSITION,
				   head + mapping->size - backlog_of(mapping, head));
	} while (claim & SHM_CLAIM_RECLAIMING ||
		 !atomic_compare_exchange_weak(&ring->claim, &claim,
					       (claim & SHM_CLAIM_POSITION) | SHM_CLAIM_RESIZING));

	if (claim & SHM_CLAIM_EMPTIED)
		shrink(mapping, head, needed);
	if (backlog_of(mapping, head) + needed > mapping->size)
		try_to_grow(mapping, head, needed);

	uint64_t room = mapping->size - backlog_of(mapping, head);

	ring->claim = head + CLAIM_SIZE;
	/* With the last reader gone, no later call will reach the library, so the pages are freed now. */
	if (!mapping->header->readers)
		rings_reclaim(NULL);
	return head + MIN(room, CLAIM_SIZE);
}

uint64_t rings_bytes_written(void)
{
	uint64_t bytes = 0;

	for (struct ring_mapping *mapping = NULL; (mapping = next_ring(mapping));)
		bytes += mapping->ring->head;
	return bytes;
}

void rings_release(enum release how)
{
	for (struct ring_mapping *mapping = NULL; (mapping = next_ring(mapping));) {
		shared_release_mapping(mapping->bytes - MARGIN, (size_t)mapping->capacity + 2 * MARGIN, how);
		mapping->capacity = 0;
	}
	rings.count = 0;
}
