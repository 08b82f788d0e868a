#include <errno.h>
#include <stdlib.h>

#include "protozero/backend.h"

enum {
	DEFAULT_CHUNK_SIZE = 64 << 10
};

struct stream_backend *stream_backend_new(size_t size, const struct stream_ops *ops, size_t chunk_size)
{
	if (chunk_size && (chunk_size < SCHEDSCOPE_STREAM_MIN_CHUNK || chunk_size > SIZE_MAX / 4)) {
		errno = EINVAL;
		return NULL;
	}

	struct stream_backend *backend = calloc(1, size);
	if (backend) {
		backend->ops = ops;
		backend->chunk_size = chunk_size ? chunk_size : DEFAULT_CHUNK_SIZE;
	}
	return backend;
}

struct schedscope_stream *stream_backend_start(struct stream_backend *backend)
{
	int rc = backend->ops->next_chunk(backend);

	if (rc < 0) {
		backend->ops->free(backend);
		errno = -rc;
		return NULL;
	}
	backend->stream.write_ptr = backend->stream.begin;
	return &backend->stream;
}

void stream_fail(struct schedscope_stream *stream, int error)
{
	struct stream_backend *backend = stream_backend(stream);

	if (!backend->error)
		backend->error = error;
}

void schedscope_stream_free(struct schedscope_stream *stream)
{
	if (stream)
		stream_backend(stream)->ops->free(stream_backend(stream));
}

void schedscope_stream_new_chunk(struct schedscope_stream *stream)
{
	struct stream_backend *backend = stream_backend(stream);
	uint64_t size = schedscope_stream_size(stream);

	if (!backend->error)
		backend->error = backend->ops->next_chunk(backend);
	if (backend->error) {
		stream->begin = backend->discard;
		stream->end = backend->discard + sizeof(backend->discard);
	}
	stream->write_ptr = stream->begin;
	stream->written_before = size;
}

int schedscope_stream_flush(struct schedscope_stream *stream)
{
	if (stream_backend(stream)->ops->flush_ends_chunk)
		schedscope_stream_new_chunk(stream);
	return stream_backend(stream)->error;
}

void schedscope_stream_append_slow(struct schedscope_stream *stream, const void *data, size_t size)
{
	const uint8_t *rest = data;

	while (size) {
		if (stream->write_ptr == stream->end)
			schedscope_stream_new_chunk(stream);

		size_t room = schedscope_stream_available(stream);
		size_t part = size < room ? size : room;

		memcpy(stream->write_ptr, rest, part);
		stream->write_ptr += part;
		rest += part;
		size -= part;
	}
}

uint8_t *schedscope_stream_reserve_slow(struct schedscope_stream *stream, size_t size)
{
	if (size > schedscope_stream_available(stream))
		schedscope_stream_new_chunk(stream);
	if (size > schedscope_stream_available(stream)) {
		stream_fail(stream, -EMSGSIZE);
		return NULL;
	}
	stream->write_ptr += size;
	return stream->write_ptr - size;
}

void schedscope_stream_update_write_ptr(struct schedscope_stream *stream, uint8_t *write_ptr)
{
	if ((uintptr_t)write_ptr - (uintptr_t)stream->write_ptr > schedscope_stream_available(stream))
		stream_fail(stream, -EINVAL);
	else
		stream->write_ptr = write_ptr;
}

uint8_t *schedscope_stream_redirect_patch(struct schedscope_stream *stream, uint8_t *patch)
{
	struct stream_backend *backend = stream_backend(stream);

	if (backend->error)
		return NULL;
	memset(patch, 0, SCHEDSCOPE_STREAM_PATCH_SIZE);
	if (!backend->ops->redirect_patch)
		return patch;

	uint8_t *redirected = backend->ops->redirect_patch(backend, patch);
	if (!redirected)
		stream_fail(stream, -ENOMEM);
	return redirected;
}
