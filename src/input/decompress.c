#include "input/decompress.h"

#include <inttypes.h>
#include <zstd.h>

#include "base/error.h"
#include "codec/codec.h"

struct decompressor {
	struct input_layer layer;
	/* Uses some of the window below, and returns whether that has ended a member or a frame. */
	enum inflated (*step)(struct decompressor *decompressor, struct codec_buffers *buffers);
	const char *name;
	struct inflater *inflater;
	ZSTD_DCtx *zstd;
	bool has_members; /* Several streams can follow one another. */
	bool in_member;
	bool has_ended;
};

static enum inflated step_inflate(struct decompressor *decompressor, struct codec_buffers *buffers)
{
	if (!decompressor->in_member)
		inflater_begin(decompressor->inflater, decompressor->has_members);
	return inflater_run(decompressor->inflater, buffers);
}

static enum inflated step_zstd(struct decompressor *decompressor, struct codec_buffers *buffers)
{
	ZSTD_inBuffer in = { buffers->in, buffers->in_left, 0 };
	ZSTD_outBuffer out = { buffers->out, buffers->out_left, 0 };
	size_t rc = ZSTD_decompressStream(decompressor->zstd, &out, &in);

	buffers->in_left -= (uint32_t)in.pos;
	buffers->out_left -= (uint32_t)out.pos;
	return ZSTD_isError(rc) ? INFLATED_CORRUPT : rc ? INFLATED_PART : INFLATED_ALL;
}

static ssize_t read_some(struct input_layer *layer, uint8_t *out, size_t size, struct schedscope_error *err)
{
	struct decompressor *decompressor = (struct decompressor *)layer;
	struct input *below = &layer->below;
	struct codec_buffers buffers = { .out = out, .out_left = (uint32_t)size };

	while (buffers.out_left == size && !decompressor->has_ended) {
		int rc = input_fill(below, 1, err);
		size_t given = input_size(below);

		if (rc < 0)
			return rc;
		if (!given && !decompressor->in_member)
			break;
		buffers.in = below->buffer + below->start;
		buffers.in_left = (uint32_t)given;

		enum inflated inflated = decompressor->step(decompressor, &buffers);

		if (inflated == INFLATED_CORRUPT)
			return error_set(err, -EBADMSG,
					 "has corrupt %s data before byte %" PRIu64 "; copy it again",
					 decompressor->name, below->offset + given);
		input_skip(below, given - buffers.in_left);
		decompressor->in_member = inflated == INFLATED_PART;
		layer->cut_short = !given && decompressor->in_member && buffers.out_left == size;
		decompressor->has_ended =
			layer->cut_short || (!decompressor->in_member && !decompressor->has_members);
	}
	return (ssize_t)(size - buffers.out_left);
}

static void release(struct input_layer *layer)
{
	struct decompressor *decompressor = (struct decompressor *)layer;

	free(decompressor->inflater);
	ZSTD_freeDCtx(decompressor->zstd);
}

static int push(struct input *input, struct decompressor made, struct schedscope_error *err)
{
	struct decompressor *decompressor = made.inflater || made.zstd ? malloc(sizeof(made)) : NULL;

	if (!decompressor) {
		release(&made.layer);
		return error_no_memory(err);
	}
	*decompressor = made;
	decompressor->step = made.zstd ? step_zstd : step_inflate;
	decompressor->layer = (struct input_layer){ .read = read_some, .release = release };
	input_push_layer(input, &decompressor->layer);
	return 0;
}

int decompress_gzip(struct input *input, struct schedscope_error *err)
{
	return push(input,
		    (struct decompressor){ .name = "gzip", .inflater = inflater_new(), .has_members = true },
		    err);
}

int decompress_zlib(struct input *input, struct schedscope_error *err)
{
	return push(input, (struct decompressor){ .name = "zlib", .inflater = inflater_new() }, err);
}

int decompress_zstd(struct input *input, struct schedscope_error *err)
{
	return push(input,
		    (struct decompressor){ .name = "zstd", .zstd = ZSTD_createDCtx(), .has_members = true },
		    err);
}
