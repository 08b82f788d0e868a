#include "input/input.h"

#include <inttypes.h>
#include <string.h>

#include "base/array.h"
#include "base/error.h"
#include "codec/codec.h"

enum {
	READ_SIZE = 128 << 10
};

struct gunzip {
	struct inflater *inflater;
	struct codec_buffers buffers;
	bool in_member;
	uint8_t compressed[READ_SIZE];
};

/* Returns the number of bytes read. */
static ssize_t read_some(struct input *input, void *out, size_t size, struct schedscope_error *err)
{
	ssize_t count = TEMP_FAILURE_RETRY(read(input->fd, out, MIN(size, READ_SIZE)));

	if (count < 0)
		return error_from_errno(err, errno, "cannot be read");
	input->bytes_read += (uint64_t)count;
	return count;
}

static int read_plain(struct input *input, struct schedscope_error *err)
{
	ssize_t count = read_some(input, input->buffer + input->end, input->capacity - input->end, err);

	if (count < 0)
		return (int)count;
	input->end += (size_t)count;
	input->at_end = count == 0;
	return 0;
}

/* A gzip file may be several members, one after the other. */
static int read_gzip(struct input *input, struct schedscope_error *err)
{
	struct gunzip *gunzip = input->gunzip;
	struct codec_buffers *buffers = &gunzip->buffers;

	if (!buffers->in_left) {
		ssize_t count = read_some(input, gunzip->compressed, sizeof(gunzip->compressed), err);

		if (count < 0)
			return (int)count;
		buffers->in = gunzip->compressed;
		buffers->in_left = (uint32_t)count;
	}

	bool starved = !buffers->in_left;

	if (!gunzip->in_member) {
		input->at_end = starved;
		if (starved)
			return 0;
		inflater_begin(gunzip->inflater, true);
	}
	buffers->out = input->buffer + input->end;
	buffers->out_left = (uint32_t)(input->capacity - input->end);

	enum inflated inflated = inflater_run(gunzip->inflater, buffers);

	if (inflated == INFLATED_CORRUPT)
		return error_set(err, -EBADMSG,
				 "has corrupt gzip data before byte %" PRIu64 "; copy it again",
				 input->bytes_read);

	size_t end = (size_t)(buffers->out - input->buffer);

	gunzip->in_member = inflated == INFLATED_PART;
	input->at_end = input->cut_short = starved && gunzip->in_member && end == input->end;
	input->end = end;
	return 0;
}

/* Reads the first bytes, and if they are gzip's, starts again through it. */
static int begin(struct input *input, struct schedscope_error *err)
{
	int rc = 0;

	while (rc == 0 && input->end < 2 && !input->at_end) {
		ssize_t count = read_some(input, input->buffer + input->end, READ_SIZE - input->end, err);

		rc = (int)MIN(count, 0);
		input->end += (size_t)MAX(count, 0);
		input->at_end = count == 0;
	}
	if (rc < 0 || input->end < 2 || memcmp(input->buffer, "\x1f\x8b", 2) != 0)
		return rc;
	input->gunzip = calloc(1, sizeof(*input->gunzip));
	if (!input->gunzip || !(input->gunzip->inflater = inflater_new()))
		return error_no_memory(err);
	input->gunzip->buffers.in = memcpy(input->gunzip->compressed, input->buffer, input->end);
	input->gunzip->buffers.in_left = (uint32_t)input->end;
	input->end = 0;
	return 0;
}

int input_fill(struct input *input, size_t size, struct schedscope_error *err)
{
	bool first = !input->buffer;

	if (input->end - input->start >= size || input->at_end)
		return 0;
	if (!ARRAY_RESERVE(input->buffer, input->capacity, size + READ_SIZE) || !input->buffer)
		return error_no_memory(err);
	input->end -= input->start;
	memmove(input->buffer, input->buffer + input->start, input->end);
	input->start = 0;

	int rc = first ? begin(input, err) : 0;

	while (rc == 0 && input->end < size && !input->at_end)
		rc = input->gunzip ? read_gzip(input, err) : read_plain(input, err);
	return rc;
}

void input_release(struct input *input)
{
	free(input->buffer);
	if (input->gunzip)
		free(input->gunzip->inflater);
	free(input->gunzip);
}
