/* What a stream's back end provides. Each one embeds struct stream_backend as its first member. */
#pragma once

#include <stdbool.h>

#include <schedscope/stream.h>

struct stream_backend;

struct stream_ops {
	/* Takes [begin, write_ptr) and points begin and end at an empty chunk. */
	int (*next_chunk)(struct stream_backend *backend);
	/* Returns where to store the patch later, or NULL when out of memory. NULL op: it stays put. */
	uint8_t *(*redirect_patch)(struct stream_backend *backend, const uint8_t *patch);
	void (*free)(struct stream_backend *backend);
	bool flush_ends_chunk;
};

struct stream_backend {
	struct schedscope_stream stream;
	const struct stream_ops *ops;
	size_t chunk_size;
	int error;
	uint8_t discard[SCHEDSCOPE_STREAM_MIN_CHUNK]; /* The chunk of a stream that has failed. */
};

static inline struct stream_backend *stream_backend(struct schedscope_stream *stream)
{
	return (struct stream_backend *)stream;
}

/* Allocates a zeroed back end of `size` bytes that has no chunk yet. Sets errno on failure. */
struct stream_backend *stream_backend_new(size_t size, const struct stream_ops *ops, size_t chunk_size);

/* Gives a new back end its first chunk, or frees it and sets errno. */
struct schedscope_stream *stream_backend_start(struct stream_backend *backend);

void stream_fail(struct schedscope_stream *stream, int error);
