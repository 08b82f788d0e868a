#include "input/input.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/error.h"
#include "base/file.h"
#include "base/units.h"

/* One layer of gzip cannot reach this ratio, and no real recording comes near it. */
#define HIGHEST_RATIO 2000
#define FREE_OF_RATIO (64 * MIB)

enum {
	READ_SIZE = 128 << 10
};

int input_check_ratio(uint64_t unpacked, uint64_t packed, struct schedscope_error *err)
{
	if (unpacked <= FREE_OF_RATIO + HIGHEST_RATIO * packed)
		return 0;
	return error_set(err, -EFBIG,
			 "unpacks to more than the limit of %d times its size; it is probably corrupt",
			 HIGHEST_RATIO);
}

static ssize_t read_plain(struct input *input, size_t size, struct schedscope_error *err)
{
	ssize_t count = TEMP_FAILURE_RETRY(read(input->fd, input->buffer + input->end, size));

	if (count < 0)
		return error_from_errno(err, errno, "cannot be read");
	input->bytes_read += (uint64_t)count;
	return count;
}

static ssize_t read_layer(struct input *input, size_t size, struct schedscope_error *err)
{
	struct input_layer *layer = input->layer;
	ssize_t count = layer->read(layer, input->buffer + input->end, size, err);

	input->bytes_read = layer->below.bytes_read;
	input->cut_short = layer->cut_short;
	return input_check_ratio(input->offset, input->bytes_read, err) < 0 ? -EFBIG : count;
}

int input_fill(struct input *input, size_t size, struct schedscope_error *err)
{
	if (input_size(input) >= size || input->at_end)
		return 0;
	if (!ARRAY_RESERVE(input->buffer, input->capacity, size + READ_SIZE) || !input->buffer)
		return error_no_memory(err);
	input->end -= input->start;
	memmove(input->buffer, input->buffer + input->start, input->end);
	input->start = 0;
	while (input->end < size && !input->at_end) {
		ssize_t count = (input->layer ? read_layer : read_plain)(input, READ_SIZE, err);

		if (count < 0)
			return (int)count;
		input->end += (size_t)count;
		input->at_end = count == 0;
	}
	return 0;
}

int input_discard(struct input *input, uint64_t size, struct schedscope_error *err)
{
	while (size) {
		int rc = input_fill(input, 1, err);
		size_t step = MIN(size, input_size(input));

		if (rc < 0 || !step)
			return rc < 0 ? rc : 1;
		input_skip(input, step);
		size -= step;
	}
	return 0;
}

bool input_starts_with(const struct input *input, const char *magic)
{
	return input_size(input) >= strlen(magic) && memcmp(input_bytes(input), magic, strlen(magic)) == 0;
}

static struct input above(struct input_layer *layer)
{
	return (struct input){ .fd = layer->below.fd, .bytes_read = layer->below.bytes_read, .layer = layer };
}

void input_push_layer(struct input *input, struct input_layer *layer)
{
	layer->below = *input;
	*input = above(layer);
}

static void pop_layers(struct input *input, const struct input_layer *kept)
{
	free(MOVE(input->buffer));
	while (input->layer != kept) {
		SCOPED(free) struct input_layer *layer = input->layer;

		layer->release(layer);
		*input = layer->below;
		free(MOVE(input->buffer));
	}
}

void input_restart_at(struct input *input, struct input_layer *layer)
{
	pop_layers(input, layer);
	*input = above(layer);
}

static int cannot_copy(int errnum, struct schedscope_error *err)
{
	return error_from_errno(err, errnum,
				"has to be read from a plain file, and cannot be copied to /tmp");
}

int input_copy(struct input *input, struct schedscope_error *err)
{
	SCOPED(fclose) FILE *copy = tmpfile();

	if (!copy)
		return cannot_copy(errno, err);
	do {
		int rc = file_write(fileno(copy), input_bytes(input), input_size(input));

		if (rc < 0)
			return cannot_copy(-rc, err);
		input_skip(input, input_size(input));
		if ((rc = input_fill(input, 1, err)) < 0)
			return rc;
	} while (input_size(input));

	int fd = fcntl(fileno(copy), F_DUPFD_CLOEXEC, 0);

	return fd < 0 ? cannot_copy(errno, err) : fd;
}

int input_as_file(struct input *input, struct schedscope_error *err)
{
	struct stat status;

	if (input->layer || fstat(input->fd, &status) < 0 || !S_ISREG(status.st_mode) ||
	    lseek(input->fd, 0, SEEK_CUR) != (off_t)input->bytes_read)
		return input_copy(input, err);

	int fd = fcntl(input->fd, F_DUPFD_CLOEXEC, 0);

	return fd < 0 ? error_from_errno(err, errno, "cannot be read") : fd;
}

void input_release(struct input *input)
{
	pop_layers(input, NULL);
}
