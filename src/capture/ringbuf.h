/*
 * The reading side of a BPF ring buffer. libbpf's own does not say whether it stopped at a record still
 * being written, which we must know to tell a late block from a lost one.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "records.h"

struct ringbuf {
	int fd; /* It is the map's, and stays with the map. */
	unsigned long *consumer;
	const unsigned long *producer; /* The data follows its page. */
	size_t page_size;
	size_t size;
	struct tracepoint_block wrapped; /* The largest record: room for one that wraps around. */
};

typedef void ringbuf_consumer(void *context, const void *record, size_t size);

/* Returns 0 or a negative errno value. */
int ringbuf_map(struct ringbuf *ring, int map_fd, size_t size);

/* Returns whether it got every record that had been begun when it was called. */
bool ringbuf_consume(struct ringbuf *ring, ringbuf_consumer *consume, void *context);

/* Returns how many bytes wait in it. */
size_t ringbuf_backlog(const struct ringbuf *ring);

/* Accepts a zeroed ring. */
void ringbuf_unmap(struct ringbuf *ring);
