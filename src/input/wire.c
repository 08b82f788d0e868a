#include "input/wire.h"

enum frame_result wire_read_varint(const uint8_t *bytes, size_t size, size_t *position, uint64_t *value)
{
	*value = 0;
	for (unsigned shift = 0; shift < 64; shift += 7) {
		if (*position == size)
			return FRAME_SHORT;
		*value |= (uint64_t)(bytes[*position] & 0x7f) << shift;
		if (bytes[(*position)++] < 0x80)
			return FRAME_WHOLE;
	}
	return FRAME_INVALID;
}

enum frame_result wire_read_frame(const uint8_t *bytes, size_t size, struct frame *frame)
{
	*frame = (struct frame){ 0 };

	enum frame_result result = wire_read_varint(bytes, size, &frame->header_size, &frame->tag);

	if (result != FRAME_WHOLE)
		return result;
	if (!(frame->tag >> 3))
		return FRAME_INVALID;
	switch (frame->tag & 7) {
	case WIRE_VARINT:
		return wire_read_varint(bytes, size, &frame->header_size, &frame->varint);
	case WIRE_BYTES:
		return wire_read_varint(bytes, size, &frame->header_size, &frame->size);
	case WIRE_FIXED64:
		frame->size = 8;
		return FRAME_WHOLE;
	case WIRE_FIXED32:
		frame->size = 4;
		return FRAME_WHOLE;
	default:
		return FRAME_INVALID;
	}
}
