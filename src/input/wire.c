#include "input/wire.h"

enum wire_result wire_read_varint(const uint8_t *bytes, size_t size, size_t *position, uint64_t *value)
{
	*value = 0;
	for (unsigned shift = 0; shift < 64; shift += 7) {
		if (*position == size)
			return WIRE_FIELD_SHORT;
		*value |= (uint64_t)(bytes[*position] & 0x7f) << shift;
		if (bytes[(*position)++] < 0x80)
			return WIRE_FIELD_WHOLE;
	}
	return WIRE_FIELD_INVALID;
}

enum wire_result wire_read_field(const uint8_t *bytes, size_t size, struct wire_field *field)
{
	*field = (struct wire_field){ 0 };

	enum wire_result result = wire_read_varint(bytes, size, &field->header_size, &field->tag);

	if (result != WIRE_FIELD_WHOLE)
		return result;
	if (!(field->tag >> 3))
		return WIRE_FIELD_INVALID;
	switch (field->tag & 7) {
	case WIRE_VARINT:
		return wire_read_varint(bytes, size, &field->header_size, &field->varint);
	case WIRE_BYTES:
		return wire_read_varint(bytes, size, &field->header_size, &field->size);
	case WIRE_FIXED64:
		field->size = 8;
		return WIRE_FIELD_WHOLE;
	case WIRE_FIXED32:
		field->size = 4;
		return WIRE_FIELD_WHOLE;
	default:
		return WIRE_FIELD_INVALID;
	}
}
