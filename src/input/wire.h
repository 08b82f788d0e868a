/* Protobuf's wire format, for what has no decoder generated for it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_FIXED64 = 1,
	WIRE_BYTES = 2,
	WIRE_FIXED32 = 5
};

struct frame {
	uint64_t tag;
	size_t header_size; /* With a varint's value. */
	uint64_t size;	    /* Of what follows the header. */
	uint64_t varint;
};

enum frame_result {
	FRAME_WHOLE,
	FRAME_SHORT,
	FRAME_INVALID
};

enum frame_result wire_read_varint(const uint8_t *bytes, size_t size, size_t *position, uint64_t *value);

/* Reads the header of the field that the bytes start with. The rest of the field need not be there. */
enum frame_result wire_read_frame(const uint8_t *bytes, size_t size, struct frame *frame);
