#include "apps/app_reader.h"

#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/macros.h"

/* A ring that has been nearly empty for this long gives its memory back. */
#define IDLE_TIME NS_PER_S

enum {
	READ_COST = 256, /* What a system call costs, in the bytes that could be decoded meanwhile. */
	ATTACH_TRIES = 4,
	BUSY_FRACTION = 16
};

static size_t count_rings(struct app_reader *reader)
{
	size_t count = reader->header->ring_count;

	count = MIN(count, SHM_RINGS);
	return ARRAY_RESERVE(reader->cursors, reader->cursor_capacity, count) ? count : 0;
}

/* The tid is read again after the head, so that it is that of the thread which wrote up to there. */
static void skip_to_head(struct app_reader *reader, size_t index)
{
	struct shm_ring *ring = &reader->header->rings[index];
	struct ring_cursor *cursor = &reader->cursors[index];
	int tries = 0;

	do {
		cursor->writer.tid = ring->tid;
		cursor->tail = ring->head;
	} while (cursor->writer.tid != ring->tid && ++tries < ATTACH_TRIES);
	cursor->head = cursor->tail;
	cursor->dropped = ring->dropped;
	ring->tails[reader->number] = cursor->tail;
}

static void skip_all(struct app_reader *reader, size_t count)
{
	reader->dropped = reader->header->dropped;
	reader->cut_names = reader->header->cut_names;
	reader->cut_values = reader->header->cut_values;
	for (size_t i = 0; i < count; i++)
		skip_to_head(reader, i);
}

/*
 * Swaps the call's bit for the reader's in one step, since the program may give up on the call at any moment.
 */
static bool answer_call(struct app_reader *reader, size_t count, uint32_t call)
{
	struct shm_header *header = reader->header;

	for (size_t i = 0; i < count; i++)
		header->rings[i].tails[reader->number] = 0;

	uint32_t readers = header->readers;

	for (int tries = 0; readers & call && tries < ATTACH_TRIES * SHM_READERS; tries++)
		if (atomic_compare_exchange_strong(&header->readers, &readers,
						   (readers & ~call) | 1U << reader->number))
			return true;
	return false;
}

bool app_reader_attach(struct app_reader *reader, uint32_t call)
{
	struct shm_header *header = reader->header;
	size_t count = count_rings(reader);

	if (!count && header->ring_count && !(count = count_rings(reader)))
		return false;
	header->short_readers |= 1U << reader->number;
	if (answer_call(reader, count, call))
		return true;
	skip_all(reader, count);
	if (!header->readers)
		header->epoch++;
	/* If there is another reader, the program has been writing meanwhile with no regard for our tails. */
	if (atomic_fetch_or(&header->readers, 1U << reader->number))
		skip_all(reader, count_rings(reader));
	return true;
}

/*
 * The ring is copied and not mapped, since the program could change its bytes under us, or take its pages
 * away.
 */
bool app_reader_copy_from_file(const struct app_reader *reader, size_t ring, int64_t start, void *out,
			       size_t size)
{
	int64_t offset = (int64_t)(reader->header->rings[ring].offset & (INT64_MAX / 2));

	return pread(reader->fd, out, size, offset + start) == (ssize_t)size;
}

struct name_source {
	const struct app_reader *reader;
	size_t ring;
};

static bool fetch_name(const void *context, size_t slot, struct shm_name *name)
{
	const struct name_source *source = context;

	return source->reader->access.copy(source->reader, source->ring,
					   ((int64_t)slot - SHM_NAMES) * (int64_t)sizeof(*name), name,
					   sizeof(*name));
}

static bool copy_out(const struct app_reader *reader, size_t index, uint8_t *buffer, size_t wanted)
{
	const struct ring_cursor *cursor = &reader->cursors[index];
	uint64_t size = reader->header->rings[index].size, start = cursor->tail & (size - 1);
	size_t first = MIN(wanted, size - start);

	return !(size & (size - 1)) && size <= SHM_LARGEST_RING && cursor->head - cursor->tail <= size &&
	       reader->access.copy(reader, index, (int64_t)start, buffer, first) &&
	       (first == wanted || reader->access.copy(reader, index, 0, buffer + first, wanted - first));
}

static void read_some(struct app_reader *reader, size_t index, struct app_destination *to, uint8_t *buffer,
		      int64_t *budget)
{
	struct shm_ring *ring = &reader->header->rings[index];
	struct ring_cursor *cursor = &reader->cursors[index];
	size_t wanted = MIN(cursor->head - cursor->tail, APP_READ_SIZE);
	uint64_t resizes = ring->resizes;
	bool is_valid = copy_out(reader, index, buffer, wanted);

	*budget -= (int64_t)wanted + READ_COST;
	/* A resize moves the records, so the copy is then made again. */
	atomic_thread_fence(memory_order_acquire);
	if (ring->resizes != resizes)
		return;

	struct app_names names = { fetch_name, &(struct name_source){ reader, index } };
	int64_t taken = is_valid ? app_records_decode(to, &cursor->writer, names, buffer, wanted) : -1;

	if (taken <= 0)
		app_records_add_loss(to, &cursor->writer, 1);
	cursor->tail = taken > 0 ? cursor->tail + (uint64_t)taken : cursor->head;
	ring->tails[reader->number] = cursor->tail;
}

static void poll_ring(struct app_reader *reader, size_t index, struct app_destination *to)
{
	struct shm_ring *ring = &reader->header->rings[index];
	struct ring_cursor *cursor = &reader->cursors[index];
	uint64_t claim = ring->claim, size = ring->size;

	cursor->writer.pid = reader->pid;
	cursor->writer.clock_offset = reader->clock_offset;
	cursor->writer.may_be_overtaken |= cursor->tail == cursor->head;
	cursor->head = ring->head;
	if (cursor->tail != cursor->head && cursor->writer.tid && !cursor->is_described &&
	    cursor->writer.tid == ring->tid)
		app_records_describe(to, &cursor->writer, ring->thread_name, sizeof(ring->thread_name));
	cursor->is_described |= cursor->tail != cursor->head;

	if (!claim || claim & SHM_CLAIM_EMPTIED || size <= SHM_SMALLEST_RING ||
	    cursor->head - cursor->tail > size / BUSY_FRACTION) {
		cursor->last_busy = to->latest;
	} else if (to->latest - cursor->last_busy >= IDLE_TIME) {
		cursor->last_busy = to->latest;
		reader->access.reclaim(reader, index);
	}
}

/* Returns `count` if every ring has been read. */
static size_t find_oldest(const struct app_reader *reader, size_t count)
{
	size_t oldest = count;

	for (size_t i = 0; i < count; i++)
		if (reader->cursors[i].tail != reader->cursors[i].head &&
		    (oldest == count ||
		     reader->cursors[i].writer.last_time < reader->cursors[oldest].writer.last_time))
			oldest = i;
	return oldest;
}

static uint64_t take_increase(uint64_t *seen, uint64_t count)
{
	uint64_t increase = count - *seen;

	*seen = count;
	return MIN(increase, UINT32_MAX);
}

static void count_losses(struct app_reader *reader, size_t count, struct app_destination *to, int64_t *budget)
{
	const struct shm_header *header = reader->header;

	for (size_t i = 0; i < count; i++) {
		struct ring_cursor *cursor = &reader->cursors[i];
		uint64_t dropped = take_increase(&cursor->dropped, header->rings[i].dropped);

		app_records_add_loss(to, &cursor->writer, dropped);
		*budget -= dropped ? READ_COST : 1;
	}
	app_records_add_loss(to, &(struct app_writer){ .pid = reader->pid },
			     take_increase(&reader->dropped, header->dropped));
	ledger_add(to->ledger, LEFT_OUT_APP_NAMES, take_increase(&reader->cut_names, header->cut_names));
	ledger_add(to->ledger, LEFT_OUT_APP_VALUES, take_increase(&reader->cut_values, header->cut_values));
}

uint64_t app_reader_drain(struct app_reader *reader, struct app_destination *to, uint8_t *buffer,
			  int64_t *budget)
{
	size_t count = count_rings(reader), oldest;
	bool has_news = false;

	for (size_t i = 0; i < count; i++) {
		poll_ring(reader, i, to);
		has_news |= reader->cursors[i].tail != reader->cursors[i].head;
	}
	if (has_news)
		to->latest = clock_kernel_ns(to->clock_offset);
	/*
	 * Each ring with new records is read once first. That empties most, and shows how old the others'
	 * records are.
	 */
	for (size_t i = 0; *budget > 0 && i < count; i++)
		if (reader->cursors[i].tail != reader->cursors[i].head &&
		    reader->cursors[i].writer.may_be_overtaken)
			read_some(reader, i, to, buffer, budget);
	while ((oldest = find_oldest(reader, count)) < count && *budget > 0) {
		read_some(reader, oldest, to, buffer, budget);
		*budget -= (int64_t)count;
	}
	count_losses(reader, count, to, budget);
	return oldest < count ? reader->cursors[oldest].writer.last_time : UINT64_MAX;
}

void app_reader_detach(struct app_reader *reader)
{
	reader->header->readers &= ~(1U << reader->number);
	reader->header->short_readers &= ~(1U << reader->number);
	free(MOVE(reader->cursors));
	reader->cursor_capacity = 0;
}

void app_reader_forget_events(struct app_reader *reader)
{
	for (size_t i = 0; i < reader->cursor_capacity; i++)
		app_writer_release(&reader->cursors[i].writer);
}
