#include "codec/deflate.h"

#include <endian.h>
#include <string.h>

#include "base/macros.h"
#include "codec/codec.h"

static bool put(struct codec_buffers *buffers, const void *bytes, uint32_t size)
{
	if (size > buffers->out_left)
		return false;
	buffers->out = mempcpy(buffers->out, bytes, size);
	buffers->out_left -= size;
	return true;
}

static bool put_stored(struct codec_buffers *buffers, const uint8_t *in, size_t size)
{
	for (uint16_t part; size; in += part, size -= part) {
		part = (uint16_t)MIN(size, UINT16_MAX);

		uint8_t header[] = { 0, (uint8_t)part, (uint8_t)(part >> 8), (uint8_t)~part,
				     (uint8_t)(~part >> 8) };

		if (!put(buffers, header, sizeof(header)) || !put(buffers, in, part))
			return false;
	}
	return true;
}

static bool put_deflated(struct deflater *deflater, struct codec_buffers *buffers, uint8_t *in, size_t size,
			 bool is_last)
{
	buffers->in = in;
	buffers->in_left = (uint32_t)size;
	return deflater_run(deflater, buffers, is_last);
}

static size_t make_stream(struct deflater *deflater, uint8_t *in, size_t size, const struct noise *noise,
			  uint8_t *out, size_t capacity)
{
	static const uint8_t zlib_header[] = { 0x78, 0x01 };
	uint32_t checksum = htobe32(codec_adler32(in, (uint32_t)size));
	struct codec_buffers buffers = { .out = out, .out_left = (uint32_t)capacity };
	bool fits = put(&buffers, zlib_header, sizeof(zlib_header));
	size_t done = 0;

	for (const struct noise_range *range = noise->ranges; fits && range < noise->ranges + noise->count;
	     range++) {
		fits = put_deflated(deflater, &buffers, in + done, range->start - done, false) &&
		       put_stored(&buffers, in + range->start, range->end - range->start);
		done = range->end;
	}
	fits = fits && put_deflated(deflater, &buffers, in + done, size - done, true) &&
	       put(&buffers, &checksum, sizeof(checksum));
	return fits ? (size_t)(buffers.out - out) : 0;
}

const struct compressor deflate_compressor = { deflater_new, make_stream };
