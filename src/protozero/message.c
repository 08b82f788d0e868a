#include <errno.h>

#include <schedscope/message.h>

#include "protozero/backend.h"

/* Called before the chunk changes. Once one length has left it, so have all the outer ones. */
static void redirect_lengths(struct schedscope_message *message)
{
	for (; message->length && !message->redirected; message = message->parent) {
		message->length = schedscope_stream_redirect_patch(message->stream, message->length);
		message->redirected = true;
	}
}

void schedscope_message_raw_slow(struct schedscope_message *message, const void *data, size_t size)
{
	if (size > schedscope_stream_available(message->stream))
		redirect_lengths(message);
	schedscope_stream_append_slow(message->stream, data, size);
}

void schedscope_message_begin(struct schedscope_message *parent, uint32_t field,
			      struct schedscope_message *child)
{
	struct schedscope_stream *stream = parent->stream;

	schedscope_message_raw_varint(parent, (uint64_t)field << 3 | 2);
	if (schedscope_stream_available(stream) < SCHEDSCOPE_STREAM_PATCH_SIZE)
		redirect_lengths(parent);

	uint8_t *length = schedscope_stream_reserve(stream, SCHEDSCOPE_STREAM_PATCH_SIZE);

	*child = (struct schedscope_message){
		.stream = stream,
		.parent = parent,
		.length = length,
		.start = schedscope_stream_size(stream),
	};
}

void schedscope_message_end(struct schedscope_message *message)
{
	uint64_t size = schedscope_stream_size(message->stream) - message->start;
	uint8_t *length = message->length;

	if (!length)
		return;
	if (size > SCHEDSCOPE_MESSAGE_MAX_SIZE)
		stream_fail(message->stream, -EMSGSIZE);
	length[0] = (uint8_t)(size | 0x80);
	length[1] = (uint8_t)(size >> 7 | 0x80);
	length[2] = (uint8_t)(size >> 14 | 0x80);
	length[3] = (uint8_t)(size >> 21 & 0x7f);
	message->length = NULL;
}
