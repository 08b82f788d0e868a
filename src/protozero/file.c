/*
 * The back end that writes to a descriptor. A redirected patch waits in a side record until it is
 * filled, and then goes into the bytes still held or, if those have gone, into the file.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "protozero/backend.h"

struct patch {
	struct patch *next;
	uint64_t offset;
	uint8_t bytes[SCHEDSCOPE_STREAM_PATCH_SIZE];
};

struct file_stream {
	struct stream_backend backend;
	int fd;
	off_t origin;  /* File position of stream offset 0; negative if the file cannot be patched. */
	uint64_t sent; /* Stream offset of held[0]. */
	uint8_t *held; /* Bytes not yet sent, and then the current chunk. */
	size_t capacity;
	struct patch *waiting;
	struct patch *spare;
};

/* Writes at the file's own position if `position` is negative. */
static int write_fully(int fd, const uint8_t *bytes, size_t size, off_t position)
{
	for (size_t done = 0; done < size;) {
		ssize_t count = position < 0 ? write(fd, bytes + done, size - done)
					     : pwrite(fd, bytes + done, size - done, position + (off_t)done);

		if (count >= 0)
			done += (size_t)count;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		else if (errno != EINTR)
			return -errno;
	}
	return 0;
}

/* Applies the filled patches, and lowers *sendable to the first byte that has to wait for another. */
static int settle_patches(struct file_stream *file, uint64_t *sendable)
{
	for (struct patch **link = &file->waiting, *patch; (patch = *link);) {
		if (!patch->bytes[0]) {
			if (file->origin < 0 && patch->offset < *sendable)
				*sendable = patch->offset;
			link = &patch->next;
			continue;
		}
		if (patch->offset >= file->sent) {
			memcpy(file->held + (patch->offset - file->sent), patch->bytes, sizeof(patch->bytes));
		} else {
			int rc = write_fully(file->fd, patch->bytes, sizeof(patch->bytes),
					     file->origin + (off_t)patch->offset);
			if (rc < 0)
				return rc;
		}
		*link = patch->next;
		patch->next = file->spare;
		file->spare = patch;
	}
	return 0;
}

static int file_next_chunk(struct stream_backend *backend)
{
	struct file_stream *file = (struct file_stream *)backend;
	uint64_t written = schedscope_stream_size(&backend->stream);
	uint64_t sendable = written;
	int rc = settle_patches(file, &sendable);

	if (rc == 0)
		rc = write_fully(file->fd, file->held, sendable - file->sent, -1);
	if (rc < 0)
		return rc;

	size_t kept = written - sendable;
	if (kept && sendable > file->sent)
		memmove(file->held, file->held + (sendable - file->sent), kept);
	file->sent = sendable;

	if (kept + backend->chunk_size > file->capacity) {
		size_t capacity = 2 * kept + backend->chunk_size;
		uint8_t *held = realloc(file->held, capacity);

		if (!held)
			return -ENOMEM;
		file->held = held;
		file->capacity = capacity;
	}
	backend->stream.begin = file->held + kept;
	backend->stream.end = backend->stream.begin + backend->chunk_size;
	return 0;
}

static uint8_t *file_redirect_patch(struct stream_backend *backend, const uint8_t *position)
{
	struct file_stream *file = (struct file_stream *)backend;
	struct patch *patch = file->spare;

	if (patch)
		file->spare = patch->next;
	else
		patch = malloc(sizeof(*patch));
	if (!patch)
		return NULL;
	*patch = (struct patch){ .next = file->waiting,
				 .offset = file->sent + (uint64_t)(position - file->held) };
	file->waiting = patch;
	return patch->bytes;
}

static void free_patches(struct patch *patch)
{
	for (struct patch *next; patch; patch = next) {
		next = patch->next;
		free(patch);
	}
}

static void file_free(struct stream_backend *backend)
{
	struct file_stream *file = (struct file_stream *)backend;

	free_patches(file->waiting);
	free_patches(file->spare);
	free(file->held);
	free(file);
}

static const struct stream_ops file_ops = {
	.next_chunk = file_next_chunk,
	.redirect_patch = file_redirect_patch,
	.free = file_free,
	.flush_ends_chunk = true,
};

struct schedscope_stream *schedscope_stream_new_file(int fd, size_t chunk_size)
{
	struct stat status;

	if (fstat(fd, &status) < 0)
		return NULL;

	struct stream_backend *backend =
		stream_backend_new(sizeof(struct file_stream), &file_ops, chunk_size);
	if (!backend)
		return NULL;

	struct file_stream *file = (struct file_stream *)backend;
	/* With O_APPEND, pwrite() ignores its offset. */
	bool patchable = S_ISREG(status.st_mode) && !(fcntl(fd, F_GETFL) & O_APPEND);

	file->fd = fd;
	file->origin = patchable ? lseek(fd, 0, SEEK_CUR) : -1;
	return stream_backend_start(backend);
}
