#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <stdlib.h>

#include "codec/codec.h"

struct deflater {
	struct isal_zstream stream;
	uint8_t tables[ISAL_DEF_LVL1_DEFAULT];
};

struct inflater {
	struct inflate_state state;
};

struct deflater *deflater_new(void)
{
	return calloc(1, sizeof(struct deflater));
}

struct inflater *inflater_new(void)
{
	return calloc(1, sizeof(struct inflater));
}

/* Our data repeats so plainly that searching harder than level 1 gains little. */
bool deflater_run(struct deflater *deflater, struct codec_buffers *buffers, bool is_last)
{
	struct isal_zstream *stream = &deflater->stream;

	isal_deflate_stateless_init(stream);
	stream->level = 1;
	stream->level_buf = deflater->tables;
	stream->level_buf_size = sizeof(deflater->tables);
	stream->flush = is_last ? NO_FLUSH : FULL_FLUSH;
	stream->end_of_stream = is_last;
	stream->next_in = buffers->in;
	stream->avail_in = buffers->in_left;
	stream->next_out = buffers->out;
	stream->avail_out = buffers->out_left;

	int rc = isal_deflate_stateless(stream);

	*buffers = (struct codec_buffers){ stream->next_in, stream->avail_in, stream->next_out,
					   stream->avail_out };
	return rc == COMP_OK;
}

void inflater_begin(struct inflater *inflater, bool is_gzip)
{
	isal_inflate_init(&inflater->state);
	inflater->state.crc_flag = is_gzip ? ISAL_GZIP : ISAL_ZLIB;
}

enum inflated inflater_run(struct inflater *inflater, struct codec_buffers *buffers)
{
	struct inflate_state *state = &inflater->state;

	state->next_in = buffers->in;
	state->avail_in = buffers->in_left;
	state->next_out = buffers->out;
	state->avail_out = buffers->out_left;

	int rc = isal_inflate(state);

	*buffers =
		(struct codec_buffers){ state->next_in, state->avail_in, state->next_out, state->avail_out };
	if (rc != ISAL_DECOMP_OK)
		return INFLATED_CORRUPT;
	return state->block_state == ISAL_BLOCK_FINISH ? INFLATED_ALL : INFLATED_PART;
}

uint32_t codec_adler32(const uint8_t *bytes, uint32_t size)
{
	return isal_adler32(1, bytes, size);
}

uint32_t codec_crc32(uint32_t so_far, const uint8_t *bytes, uint32_t size)
{
	return crc32_gzip_refl(so_far, bytes, size);
}
