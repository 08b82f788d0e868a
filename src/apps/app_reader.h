/* One reader's state for one program's shared memory. */
#pragma once

#include "apps/records.h"

enum {
	APP_READ_SIZE = 64 << 10 /* The size of a drain's buffer, which holds the longest record. */
};

struct ring_cursor {
	uint64_t tail;
	uint64_t head; /* The head as this drain found it. */
	uint64_t dropped;
	uint64_t last_busy;
	struct app_writer writer;
	bool is_described;
};

struct app_reader;

/* How a reader gets at the rings. */
struct ring_access {
	/* `start` counts from the ring's first byte; its names lie before that. All are multiples of 8. */
	bool (*copy)(const struct app_reader *reader, size_t ring, int64_t start, void *out, size_t size);
	/* Has ring_reclaim() called, now or soon. */
	void (*reclaim)(const struct app_reader *reader, size_t ring);
	void *context;
};

/* The caller sets the members up to `access`, zeroes the rest, and keeps the descriptor and the mapping. */
struct app_reader {
	int fd;
	struct shm_header *header;
	uint32_t number;
	int32_t pid;
	uint64_t clock_offset;
	struct ring_access access;

	struct ring_cursor *cursors;
	size_t cursor_capacity;
	uint64_t dropped;
	uint64_t cut_names;
	uint64_t cut_values;
};

/* Implements ring_access.copy with pread() on the reader's descriptor. */
bool app_reader_copy_from_file(const struct app_reader *reader, size_t ring, int64_t start, void *out,
			       size_t size);

/*
 * Has the program record from now on. It skips what the rings hold, unless the program has kept that for
 * the caller: `call` is the caller's SHM_CALLED() bit, or 0. False when out of memory.
 */
bool app_reader_attach(struct app_reader *reader, uint32_t call);

/*
 * Reads the oldest records first, and takes from *budget about a unit for each byte. Returns a time that
 * no unread record precedes, or UINT64_MAX if it has read them all.
 */
uint64_t app_reader_drain(struct app_reader *reader, struct app_destination *to, uint8_t *buffer,
			  int64_t *budget);

/* Releases the events that short records share. Call it before detaching, on the thread that drains. */
void app_reader_forget_events(struct app_reader *reader);

void app_reader_detach(struct app_reader *reader);
