/* Takes runs of packets and, on a thread of its own, compresses them and writes or keeps them. */
#pragma once

#include <stdbool.h>

#include <schedscope/stream.h>

#include "base/compressor.h"
#include "perfetto/window_part.h"

/* One thread at a time may call these functions. */
struct sink;

struct sink_options {
	const struct compressor *compressor; /* NULL to write plainly. */
	uint64_t extra_queue;		     /* Bytes that may wait, beyond the usual. */
};

/* Given in place of a descriptor, it has the sink keep the parts for sink_take_parts(). */
enum {
	SINK_IN_MEMORY = -1000
};

/* The caller keeps fd. */
int sink_open(int fd, struct sink_options options, struct sink **out, struct schedscope_error *err);

/*
 * Queues the contents of a heap stream, which must be whole packets, and empties it and `noise`.
 * Blocks only while the queue is full. After an error, which sink_status() gives, packets are discarded.
 */
void sink_submit(struct sink *sink, struct schedscope_stream *packets, struct noise *noise,
		 struct window_part_label label);

/* The two halves of sink_submit(). Any thread may call the first, and its result must go to the second. */
struct sink_job *sink_pack(struct sink *sink, struct schedscope_stream *packets, struct noise *noise,
			   struct window_part_label label);
void sink_queue(struct sink *sink, struct sink_job *job);

/* Returns the list of the parts that are ready, in order, for the caller to drop. */
struct window_part *sink_take_parts(struct sink *sink);

/* Waits until the queue is empty. */
void sink_sync(struct sink *sink);

/* Returns the first error, or 0. */
int sink_status(struct sink *sink, struct schedscope_error *err);

uint64_t sink_bytes_written(struct sink *sink);

/* The bytes in the queue. */
uint64_t sink_backlog(struct sink *sink);

/* The most that the output can hold once the queue is empty. */
uint64_t sink_bytes_bound(struct sink *sink);

/* Writes what is queued first. Accepts NULL. */
void sink_close(struct sink *sink);
