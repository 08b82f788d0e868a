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
	int fd; /* The descriptor belongs to the map. */
	unsigned long *consumer;
	const unsigned long *producer; /* The ring's data follows the producer's page. */
	size_t page_size;
	size_t size;
	/* A record that wraps around is copied here. This type is the largest. */
	struct tracepoint_block wrapped;
};

typedef void ringbuf_consumer(void *context, const void *record, size_t size);

/* Returns 0 or a negative errno value. */
int ringbuf_map(struct ringbuf *ring, int map_fd, size_t size);

/* Returns whether it got every record that had been begun when it was called. */
bool ringbuf_consume(struct ringbuf *ring, ringbuf_consumer *consume, void *context);

/* Returns how many bytes wait in the ring. */
size_t ringbuf_backlog(const struct ringbuf *ring);

/* Accepts a zeroed ring. */
void ringbuf_unmap(struct ringbuf *ring);
