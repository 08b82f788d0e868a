/* The back end that keeps a list of chunks. They never move, so patches stay where they are. */
#include <errno.h>
#include <stdlib.h>

#include "protozero/backend.h"

struct heap_chunk {
	struct heap_chunk *next;
	size_t used; /* Valid once the stream has moved past this chunk. */
	uint8_t bytes[];
};

struct heap_stream {
	struct stream_backend backend;
	struct heap_chunk *first;
	struct heap_chunk *current;
};

static void enter_chunk(struct heap_stream *heap, struct heap_chunk *chunk)
{
	heap->current = chunk;
	heap->backend.stream.begin = chunk->bytes;
	heap->backend.stream.end = chunk->bytes + heap->backend.chunk_size;
}

static int heap_next_chunk(struct stream_backend *backend)
{
	struct heap_stream *heap = (struct heap_stream *)backend;
	struct heap_chunk **link = heap->current ? &heap->current->next : &heap->first;

	if (!*link) {
		*link = malloc(sizeof(**link) + backend->chunk_size);
		if (!*link)
			return -ENOMEM;
		(*link)->next = NULL;
	}
	if (heap->current)
		heap->current->used = (size_t)(backend->stream.write_ptr - backend->stream.begin);
	enter_chunk(heap, *link);
	return 0;
}

static void heap_free(struct stream_backend *backend)
{
	struct heap_stream *heap = (struct heap_stream *)backend;

	for (struct heap_chunk *chunk = heap->first, *next; chunk; chunk = next) {
		next = chunk->next;
		free(chunk);
	}
	free(heap);
}

static const struct stream_ops heap_ops = { .next_chunk = heap_next_chunk, .free = heap_free };

struct schedscope_stream *schedscope_stream_new_heap(size_t chunk_size)
{
	struct stream_backend *backend =
		stream_backend_new(sizeof(struct heap_stream), &heap_ops, chunk_size);

	return backend ? stream_backend_start(backend) : NULL;
}

int schedscope_stream_heap_copy(struct schedscope_stream *stream, void *out, size_t capacity)
{
	struct heap_stream *heap = (struct heap_stream *)stream;
	uint8_t *next = out;

	if (heap->backend.ops != &heap_ops)
		return -EINVAL;
	if (heap->backend.error)
		return heap->backend.error;
	if (capacity < schedscope_stream_size(stream))
		return -ENOSPC;
	if (!capacity)
		return 0;
	for (const struct heap_chunk *chunk = heap->first; chunk != heap->current; chunk = chunk->next)
		next = mempcpy(next, chunk->bytes, chunk->used);
	memcpy(next, stream->begin, (size_t)(stream->write_ptr - stream->begin));
	return 0;
}

void schedscope_stream_heap_reset(struct schedscope_stream *stream)
{
	struct heap_stream *heap = (struct heap_stream *)stream;

	if (heap->backend.ops != &heap_ops) {
		stream_fail(stream, -EINVAL);
		return;
	}
	enter_chunk(heap, heap->first);
	stream->write_ptr = stream->begin;
	stream->written_before = 0;
	heap->backend.error = 0;
}
