/*
 * Protocol buffers, encoded straight into a stream, with no allocation.
 *
 *     struct schedscope_message trace, packet;
 *
 *     schedscope_message_init(&trace, stream);
 *     schedscope_message_begin(&trace, 1, &packet);
 *     schedscope_message_uint(&packet, 8, timestamp);
 *     schedscope_message_end(&packet);
 *
 * A nested message gets a four-byte length that is filled in when it ends. Write only to the innermost
 * open message, and do not use the stream directly while a nested one is open.
 */
#ifndef SCHEDSCOPE_MESSAGE_H
#define SCHEDSCOPE_MESSAGE_H

#include <schedscope/stream.h>

/** The most that a four-byte length can say. A longer message fails its stream with -EMSGSIZE. */
#define SCHEDSCOPE_MESSAGE_MAX_SIZE ((1u << 28) - 1)
/** The longest varint. */
#define SCHEDSCOPE_VARINT_MAX_SIZE 10

/** An open message, usually on the stack. It must not move while open. Its fields are private. */
struct schedscope_message {
	struct schedscope_stream *stream;
	struct schedscope_message *parent;
	uint8_t *length;     /* Where the length goes; NULL for a root. */
	uint64_t start;	     /* Stream offset of the first field. */
	uint64_t redirected; /* Whether length has left the current chunk. */
};

/** Opens a nested message as a field of parent. */
SCHEDSCOPE_API void schedscope_message_begin(struct schedscope_message *parent, uint32_t field,
					     struct schedscope_message *child);

/** Fills in a nested message's length. Its parent can then be written again. */
SCHEDSCOPE_API void schedscope_message_end(struct schedscope_message *message);

/** The out-of-line half of schedscope_message_raw(). */
SCHEDSCOPE_API void schedscope_message_raw_slow(struct schedscope_message *message, const void *data,
						size_t size);

/** Starts a root message, which has no length and needs no end. */
static inline void schedscope_message_init(struct schedscope_message *root, struct schedscope_stream *stream)
{
	memset(root, 0, sizeof(*root));
	root->stream = stream;
}

/** Stores a varint at out and returns the position after it. */
static inline uint8_t *schedscope_varint_encode(uint8_t *out, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*out++ = (uint8_t)(value | 0x80);
	*out++ = (uint8_t)value;
	return out;
}

/** Appends bytes that are already encoded: whole fields, or elements of a packed field. */
static inline void schedscope_message_raw(struct schedscope_message *message, const void *data, size_t size)
{
	if (size > schedscope_stream_available(message->stream))
		schedscope_message_raw_slow(message, data, size);
	else
		schedscope_stream_append(message->stream, data, size);
}

/** Appends a varint with no tag. A packed field is a nested message that holds only these. */
static inline void schedscope_message_raw_varint(struct schedscope_message *message, uint64_t value)
{
	struct schedscope_stream *stream = message->stream;
	uint8_t bytes[SCHEDSCOPE_VARINT_MAX_SIZE];

	if (schedscope_stream_available(stream) >= sizeof(bytes))
		stream->write_ptr = schedscope_varint_encode(stream->write_ptr, value);
	else
		schedscope_message_raw(message, bytes,
				       (size_t)(schedscope_varint_encode(bytes, value) - bytes));
}

/** Appends a uint32, uint64, bool or enum field. */
static inline void schedscope_message_uint(struct schedscope_message *message, uint32_t field, uint64_t value)
{
	schedscope_message_raw_varint(message, (uint64_t)field << 3);
	schedscope_message_raw_varint(message, value);
}

/** Appends an int32 or int64 field. */
static inline void schedscope_message_int(struct schedscope_message *message, uint32_t field, int64_t value)
{
	schedscope_message_uint(message, field, (uint64_t)value);
}

/** Appends a sint32 or sint64 field. */
static inline void schedscope_message_sint(struct schedscope_message *message, uint32_t field, int64_t value)
{
	schedscope_message_uint(message, field, ((uint64_t)value << 1) ^ (value < 0 ? UINT64_MAX : 0));
}

/** Appends a fixed32 field. */
static inline void schedscope_message_fixed32(struct schedscope_message *message, uint32_t field,
					      uint32_t value)
{
	uint8_t bytes[4];

	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = (uint8_t)(value >> (8 * i));
	schedscope_message_raw_varint(message, (uint64_t)field << 3 | 5);
	schedscope_message_raw(message, bytes, sizeof(bytes));
}

/** Appends a fixed64 field. */
static inline void schedscope_message_fixed64(struct schedscope_message *message, uint32_t field,
					      uint64_t value)
{
	uint8_t bytes[8];

	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = (uint8_t)(value >> (8 * i));
	schedscope_message_raw_varint(message, (uint64_t)field << 3 | 1);
	schedscope_message_raw(message, bytes, sizeof(bytes));
}

/** Appends a double field. */
static inline void schedscope_message_double(struct schedscope_message *message, uint32_t field, double value)
{
	uint64_t bits;

	memcpy(&bits, &value, sizeof(bits));
	schedscope_message_fixed64(message, field, bits);
}

/** Appends a bytes field, or a message that is already encoded. */
static inline void schedscope_message_bytes(struct schedscope_message *message, uint32_t field,
					    const void *data, size_t size)
{
	schedscope_message_raw_varint(message, (uint64_t)field << 3 | 2);
	schedscope_message_raw_varint(message, size);
	schedscope_message_raw(message, data, size);
}

/** Appends a string field, without its terminator. */
static inline void schedscope_message_string(struct schedscope_message *message, uint32_t field,
					     const char *text)
{
	schedscope_message_bytes(message, field, text, strlen(text));
}

#endif
