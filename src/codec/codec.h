/*
 * Deflate and inflate. A program links one of two implementations: isal/ is the quicker, and zlib/ is for
 * the static build, which cannot link ISA-L.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Each call moves these past what it has used. */
struct codec_buffers {
	uint8_t *in;
	uint32_t in_left;
	uint8_t *out;
	uint32_t out_left;
};

enum inflated {
	INFLATED_PART, /* A buffer ran out. */
	INFLATED_ALL,
	INFLATED_CORRUPT
};

/* Both return NULL when out of memory, and free() releases both. */
struct deflater *deflater_new(void);
struct inflater *inflater_new(void);

/* Turns all the input into raw blocks that end on a byte boundary. False if they do not fit. */
bool deflater_run(struct deflater *deflater, struct codec_buffers *buffers, bool is_last);

/* Starts on one gzip member, or else on a zlib stream. */
void inflater_begin(struct inflater *inflater, bool is_gzip);
enum inflated inflater_run(struct inflater *inflater, struct codec_buffers *buffers);

uint32_t codec_adler32(const uint8_t *bytes, uint32_t size);
uint32_t codec_crc32(uint32_t so_far, const uint8_t *bytes, uint32_t size);
