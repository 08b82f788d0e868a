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

struct wire_field {
	uint64_t tag;
	size_t header_size; /* For a varint, the header includes the value. */
	uint64_t size;	    /* How many bytes follow the header. */
	uint64_t varint;
};

enum wire_result {
	WIRE_FIELD_WHOLE,
	WIRE_FIELD_SHORT,
	WIRE_FIELD_INVALID
};

enum wire_result wire_read_varint(const uint8_t *bytes, size_t size, size_t *position, uint64_t *value);

/* Reads the header of the field that the bytes start with. The rest of the field need not be there. */
enum wire_result wire_read_field(const uint8_t *bytes, size_t size, struct wire_field *field);
