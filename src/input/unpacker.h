/* Splits an input into packets, inflates the compressed ones and decodes them, in bounded memory. */
#pragma once

#include <zstd.h>

#include "input/input.h"
#include "perfetto.pb-c.h"

/* Start with only input set. Errors are the rest of a sentence that begins with the file's name. */
struct unpacker {
	struct input *input;
	uint64_t packet_offset;
	bool truncated;
	struct inflater *inflater;
	ZSTD_DCtx *zstd; /* NULL until a packet needs it. */
	uint64_t zstd_total;
	uint8_t *inflated; /* The contents of a compressed packet, of which [next, size) are left. */
	size_t inflated_next;
	size_t inflated_size;
	uint8_t *arena; /* Holds the decoded packet. */
	size_t arena_used;
	bool arena_exhausted;
};

/* Sets *out to the next packet, which lasts until the next call, or to NULL after the last. */
int unpacker_next(struct unpacker *unpacker, const Pb__TracePacket **out, struct schedscope_error *err);

/* Reports damage in the current packet. */
int unpacker_corrupt(const struct unpacker *unpacker, const char *what, struct schedscope_error *err);

void unpacker_release(struct unpacker *unpacker);
