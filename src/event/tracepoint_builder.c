#include "event/tracepoint_builder.h"

#include <stdarg.h>

#include "event/event.h"

void tracepoint_builder_put_bytes(struct tracepoint_builder *builder, const void *bytes, size_t size)
{
	size_t room = TRACEPOINT_BUILDER_TEXT_LIMIT - MIN(builder->text_size, TRACEPOINT_BUILDER_TEXT_LIMIT);

	builder->truncated |= size > room;
	memcpy(builder->text + builder->text_size, bytes, MIN(size, room));
	builder->text_size += MIN(size, room);
}

void tracepoint_builder_put_hex(struct tracepoint_builder *builder, const uint8_t *bytes, size_t size)
{
	static const char digits[] = "0123456789abcdef";

	for (size_t i = 0; i < MIN(size, TRACEPOINT_BUILDER_TEXT_LIMIT); i++)
		tracepoint_builder_put_bytes(builder,
					     (char[]){ digits[bytes[i] >> 4], digits[bytes[i] & 15] }, 2);
}

void tracepoint_builder_put(struct tracepoint_builder *builder, const char *format, ...)
{
	char text[VALUE_TEXT_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	tracepoint_builder_put_bytes(builder, text, strlen(text));
}

void tracepoint_builder_add_text(struct tracepoint_builder *builder, size_t field, uint64_t number)
{
	size_t index = builder->count;

	tracepoint_builder_add_number(builder, field, number);
	if (index == builder->count)
		return;
	builder->values[index].text = builder->text + builder->text_start;
	builder->text[builder->text_size++] = '\0';
	builder->text_start = builder->text_size;
}

struct tracepoint *tracepoint_builder_finish(const struct tracepoint_builder *builder,
					     struct tracepoint_type *type, bool typed)
{
	struct tracepoint *tracepoint =
		malloc(sizeof(*tracepoint) + builder->count * sizeof(*builder->values) + builder->text_size);

	if (!tracepoint)
		return NULL;
	*tracepoint = (struct tracepoint){
		.type = type,
		.count = (uint16_t)builder->count,
		.context = WAKE_UNKNOWN,
		.typed = typed && !builder->truncated,
		.truncated = builder->truncated,
	};

	char *text = (char *)(tracepoint->values + builder->count);

	if (builder->text_size)
		memcpy(text, builder->text, builder->text_size);
	for (size_t i = 0; i < builder->count; i++) {
		const struct tracepoint_value *value = &builder->values[i];

		tracepoint->values[i] = (struct tracepoint_value){
			value->number, value->text ? text + (value->text - builder->text) : NULL, value->field
		};
	}
	return tracepoint;
}
