#include <stdlib.h>
#include <zlib.h>

#include "codec/codec.h"

enum {
	MEMORY_LEVEL = 6,
	/* Past this, zlib would spend more on sliding its tables than on compressing, so it starts afresh. */
	LARGEST_PIECE = 63 << 10,
	LONGEST_MATCH = 258,
	GZIP_WRAPPER = 16,     /* Adding this to the window's bits asks for gzip. */
	ARENA_SIZE = 320 << 10 /* zconf.h gives 256 KiB and a little for deflating, and less for inflating. */
};

/* zlib takes its memory from here, so that there is nothing else to release. */
struct engine {
	z_stream stream;
	size_t used;
	_Alignas(max_align_t) uint8_t arena[ARENA_SIZE];
};

struct deflater {
	struct engine engine;
};

struct inflater {
	struct engine engine;
};

static void *take_memory(void *context, unsigned count, unsigned size)
{
	struct engine *engine = context;
	size_t start = (engine->used + _Alignof(max_align_t) - 1) & -_Alignof(max_align_t);

	if (start + (size_t)count * size > ARENA_SIZE)
		return NULL;
	engine->used = start + (size_t)count * size;
	return engine->arena + start;
}

static void keep_memory(void *context, void *memory)
{
}

static z_stream *restart(struct engine *engine)
{
	engine->used = 0;
	engine->stream = (z_stream){ .zalloc = take_memory, .zfree = keep_memory, .opaque = engine };
	return &engine->stream;
}

static int run(z_stream *stream, int (*step)(z_stream *, int), int flush, struct codec_buffers *buffers)
{
	stream->next_in = buffers->in;
	stream->avail_in = buffers->in_left;
	stream->next_out = buffers->out;
	stream->avail_out = buffers->out_left;

	int rc = step(stream, flush);

	*buffers = (struct codec_buffers){ stream->next_in, stream->avail_in, stream->next_out,
					   stream->avail_out };
	return rc;
}

struct deflater *deflater_new(void)
{
	return calloc(1, sizeof(struct deflater));
}

struct inflater *inflater_new(void)
{
	return calloc(1, sizeof(struct inflater));
}

static bool deflate_piece(struct engine *engine, struct codec_buffers *buffers, bool is_last)
{
	z_stream *stream = restart(engine);

	if (deflateInit2(stream, Z_BEST_SPEED, Z_DEFLATED, -MAX_WBITS, MEMORY_LEVEL, Z_DEFAULT_STRATEGY) !=
	    Z_OK)
		return false;
	/* It tries only the latest place with the same hash, and does not index the inside of a match. */
	deflateTune(stream, LONGEST_MATCH, 0, LONGEST_MATCH, 1);
	if (is_last)
		return run(stream, deflate, Z_FINISH, buffers) == Z_STREAM_END;
	return run(stream, deflate, Z_SYNC_FLUSH, buffers) == Z_OK && buffers->out_left;
}

bool deflater_run(struct deflater *deflater, struct codec_buffers *buffers, bool is_last)
{
	uint32_t left = buffers->in_left;

	do {
		left -= buffers->in_left = left < LARGEST_PIECE ? left : LARGEST_PIECE;
		if (!deflate_piece(&deflater->engine, buffers, is_last && !left))
			return false;
	} while (left);
	return true;
}

/* If the set-up here fails, inflate() refuses the stream. */
void inflater_begin(struct inflater *inflater, bool is_gzip)
{
	inflateInit2(restart(&inflater->engine), MAX_WBITS + (is_gzip ? GZIP_WRAPPER : 0));
}

enum inflated inflater_run(struct inflater *inflater, struct codec_buffers *buffers)
{
	int rc = run(&inflater->engine.stream, inflate, Z_NO_FLUSH, buffers);

	if (rc == Z_STREAM_END)
		return INFLATED_ALL;
	return rc == Z_OK || rc == Z_BUF_ERROR ? INFLATED_PART : INFLATED_CORRUPT;
}

uint32_t codec_adler32(const uint8_t *bytes, uint32_t size)
{
	return (uint32_t)adler32(1, bytes, size);
}

uint32_t codec_crc32(uint32_t so_far, const uint8_t *bytes, uint32_t size)
{
	return (uint32_t)crc32(so_far, bytes, size);
}
