/*
 * A byte stream that is written in place, one chunk at a time.
 *
 *     earlier chunks            current chunk
 *     [######..][#######.]      [#########...........]
 *      written_before            ^begin   ^write_ptr  ^end
 *
 * The output is the used part of every chunk, in order. Writes that fit are inline; the rest go to a
 * back end, which supplies the chunks.
 *
 * Writes cannot fail. After an error the stream discards what it is given and keeps the first error
 * for schedscope_stream_flush(). A stream belongs to one thread at a time.
 */
#ifndef SCHEDSCOPE_STREAM_H
#define SCHEDSCOPE_STREAM_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <schedscope/common.h>

/** The smallest chunk, and so the most that can be reserved on any stream. */
#define SCHEDSCOPE_STREAM_MIN_CHUNK 16
/** The size of a patch: see schedscope_stream_redirect_patch(). */
#define SCHEDSCOPE_STREAM_PATCH_SIZE 4

/** The visible part of a stream. Only the library creates one; callers may advance write_ptr. */
struct schedscope_stream {
	uint8_t *begin;		 /**< Start of the current chunk. */
	uint8_t *end;		 /**< One past its last byte. */
	uint8_t *write_ptr;	 /**< Where the next byte goes. */
	uint64_t written_before; /**< Bytes used in earlier chunks. */
};

/**
 * Creates a stream that keeps its output in memory. A chunk_size of 0 picks a default.
 * Returns NULL and sets errno on failure: EINVAL for a size below the minimum, or ENOMEM.
 */
SCHEDSCOPE_API struct schedscope_stream *schedscope_stream_new_heap(size_t chunk_size);

/**
 * Creates a stream that writes to fd from its current position; fails like the heap one.
 * The caller keeps fd and must not move its position meanwhile. On a regular file memory stays at one
 * chunk. On a pipe, a socket or with O_APPEND, bytes from the first unfilled patch on are held back.
 */
SCHEDSCOPE_API struct schedscope_stream *schedscope_stream_new_file(int fd, size_t chunk_size);

/** Frees a stream without flushing it. Accepts NULL. */
SCHEDSCOPE_API void schedscope_stream_free(struct schedscope_stream *stream);

/**
 * Sends everything written so far to its destination. Call it with no message open.
 * Returns 0, or the stream's first error as a negative errno value.
 */
SCHEDSCOPE_API int schedscope_stream_flush(struct schedscope_stream *stream);

/**
 * Copies a heap stream's output, schedscope_stream_size() bytes, to out.
 * Returns 0, the stream's error, -ENOSPC if capacity is too small, or -EINVAL for another back end.
 */
SCHEDSCOPE_API int schedscope_stream_heap_copy(struct schedscope_stream *stream, void *out, size_t capacity);

/** Empties a heap stream and clears its error. Its chunks are used again. */
SCHEDSCOPE_API void schedscope_stream_heap_reset(struct schedscope_stream *stream);

/** Ends the current chunk at write_ptr and starts an empty one. */
SCHEDSCOPE_API void schedscope_stream_new_chunk(struct schedscope_stream *stream);

/** Fills the current chunk and continues in as many new ones as it takes. */
SCHEDSCOPE_API void schedscope_stream_append_slow(struct schedscope_stream *stream, const void *data,
						  size_t size);

/**
 * Like schedscope_stream_reserve(), out of line. A size above the chunk size returns NULL and fails
 * the stream with -EMSGSIZE, and so may a size above the minimum on a stream that has already failed.
 */
SCHEDSCOPE_API uint8_t *schedscope_stream_reserve_slow(struct schedscope_stream *stream, size_t size);

/**
 * Moves write_ptr, after the caller wrote into the chunk through a pointer of its own.
 * A position outside [write_ptr, end] fails the stream with -EINVAL.
 */
SCHEDSCOPE_API void schedscope_stream_update_write_ptr(struct schedscope_stream *stream, uint8_t *write_ptr);

/**
 * Declares that the four reserved bytes at patch, in the current chunk, will be filled in after that
 * chunk has gone. Zeroes them and returns where to store them instead, or NULL if the stream has failed.
 * The first byte stored must not be zero: that is how the back end sees that the patch is filled.
 */
SCHEDSCOPE_API uint8_t *schedscope_stream_redirect_patch(struct schedscope_stream *stream, uint8_t *patch);

/** Returns the room left in the current chunk. */
static inline size_t schedscope_stream_available(const struct schedscope_stream *stream)
{
	return (size_t)(stream->end - stream->write_ptr);
}

/** Returns the number of bytes written so far. */
static inline uint64_t schedscope_stream_size(const struct schedscope_stream *stream)
{
	return stream->written_before + (uint64_t)(stream->write_ptr - stream->begin);
}

/** Appends bytes, which may straddle chunks. */
static inline void schedscope_stream_append(struct schedscope_stream *stream, const void *data, size_t size)
{
	if (size > schedscope_stream_available(stream)) {
		schedscope_stream_append_slow(stream, data, size);
	} else if (size) {
		memcpy(stream->write_ptr, data, size);
		stream->write_ptr += size;
	}
}

/** Appends one byte. */
static inline void schedscope_stream_append_byte(struct schedscope_stream *stream, uint8_t byte)
{
	if (stream->write_ptr == stream->end)
		schedscope_stream_new_chunk(stream);
	*stream->write_ptr++ = byte;
}

/** Returns size contiguous bytes that count as written. Fill them in before the chunk changes. */
static inline uint8_t *schedscope_stream_reserve(struct schedscope_stream *stream, size_t size)
{
	if (size > schedscope_stream_available(stream))
		return schedscope_stream_reserve_slow(stream, size);
	stream->write_ptr += size;
	return stream->write_ptr - size;
}

#endif
