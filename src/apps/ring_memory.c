#include "apps/ring_memory.h"

#include <fcntl.h>

#include "base/macros.h"

uint64_t ring_backlog_at(const struct shm_header *header, const struct shm_ring *ring, uint64_t head)
{
	uint32_t readers = header->readers;
	uint64_t backlog = readers & SHM_ALL_CALLED ? head : 0;

	for (readers &= SHM_ALL_READERS; readers; readers &= readers - 1) {
		uint64_t tail = ring->tails[__builtin_ctz(readers)];

		backlog = MAX(backlog, head - MIN(tail, head));
	}
	return backlog;
}

static uint64_t reclaimed_by(uint32_t reader)
{
	return SHM_CLAIM_RECLAIMING | (uint64_t)reader << SHM_CLAIM_READER_SHIFT;
}

bool ring_reclaim(const struct shm_header *header, struct shm_ring *ring, uint32_t reader,
		  ring_puncher *punch, void *context)
{
	uint64_t claim = ring->claim;

	if (!claim || claim & ~SHM_CLAIM_POSITION || ring->size <= SHM_SMALLEST_RING ||
	    !atomic_compare_exchange_strong(&ring->claim, &claim, claim | reclaimed_by(reader)))
		return false;

	uint64_t size = ring->size, head = ring->head, backlog = ring_backlog_at(header, ring, head);
	bool is_idle = backlog <= SHM_SMALLEST_RING && claim - head <= SHM_SMALLEST_RING &&
		       !(size & (size - 1)) && size >= 2 * SHM_SMALLEST_RING && size <= SHM_LARGEST_RING;

	if (is_idle) {
		uint64_t start = claim & (size - 1), unused = size - (claim - head) - backlog;
		uint64_t first = MIN(unused, size - start);

		if (first)
			punch(context, start, first);
		if (unused > first)
			punch(context, 0, unused - first);
	}
	ring->claim = claim | (is_idle ? SHM_CLAIM_EMPTIED : 0);
	return is_idle;
}

void rings_forget_reclaimer(struct shm_header *header, uint32_t reader)
{
	uint32_t count = header->ring_count;

	for (struct shm_ring *ring = header->rings; ring < header->rings + MIN(count, SHM_RINGS); ring++) {
		uint64_t claim = ring->claim;

		if ((claim & ~SHM_CLAIM_POSITION) == reclaimed_by(reader))
			atomic_compare_exchange_strong(&ring->claim, &claim, claim & SHM_CLAIM_POSITION);
	}
}

static bool is_alive(int fd, uint32_t reader)
{
	struct flock lock = { .l_type = F_WRLCK, .l_start = reader, .l_len = 1 };

	return fcntl(fd, F_GETLK, &lock) < 0 || lock.l_type != F_UNLCK;
}

void rings_drop_dead_readers(struct shm_header *header, int fd, uint32_t caller)
{
	for (uint32_t reader = 1; reader < SHM_READERS; reader++) {
		if (reader == caller || !(header->readers & 1U << reader) || is_alive(fd, reader))
			continue;
		header->readers &= ~(1U << reader);
		/* Another may have taken its place just now. */
		if (is_alive(fd, reader)) {
			header->readers |= 1U << reader;
		} else {
			header->short_readers &= ~(1U << reader);
			rings_forget_reclaimer(header, reader);
		}
	}
}
