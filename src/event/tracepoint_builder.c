#include "event/tracepoint_builder.h"

#include <stdarg.h>

#include "event/event.h"

void draft_put_bytes(struct tracepoint_draft *draft, const void *bytes, size_t size)
{
	size_t room = DRAFT_TEXT_LIMIT - MIN(draft->text_size, DRAFT_TEXT_LIMIT);

	draft->truncated |= size > room;
	memcpy(draft->text + draft->text_size, bytes, MIN(size, room));
	draft->text_size += MIN(size, room);
}

void draft_put_hex(struct tracepoint_draft *draft, const uint8_t *bytes, size_t size)
{
	static const char digits[] = "0123456789abcdef";

	for (size_t i = 0; i < MIN(size, DRAFT_TEXT_LIMIT); i++)
		draft_put_bytes(draft, (char[]){ digits[bytes[i] >> 4], digits[bytes[i] & 15] }, 2);
}

void draft_put(struct tracepoint_draft *draft, const char *format, ...)
{
	char text[VALUE_TEXT_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	draft_put_bytes(draft, text, strlen(text));
}

void draft_add_text(struct tracepoint_draft *draft, size_t field, uint64_t number)
{
	size_t index = draft->count;

	draft_add_number(draft, field, number);
	if (index == draft->count)
		return;
	draft->values[index].text = draft->text + draft->text_start;
	draft->text[draft->text_size++] = '\0';
	draft->text_start = draft->text_size;
}

struct tracepoint *draft_finish(const struct tracepoint_draft *draft, struct tracepoint_type *type,
				bool typed)
{
	struct tracepoint *tracepoint =
		malloc(sizeof(*tracepoint) + draft->count * sizeof(*draft->values) + draft->text_size);

	if (!tracepoint)
		return NULL;
	*tracepoint = (struct tracepoint){
		.type = type,
		.count = (uint16_t)draft->count,
		.context = WAKE_UNKNOWN,
		.typed = typed && !draft->truncated,
		.truncated = draft->truncated,
	};

	char *text = (char *)(tracepoint->values + draft->count);

	if (draft->text_size)
		memcpy(text, draft->text, draft->text_size);
	for (size_t i = 0; i < draft->count; i++) {
		const struct tracepoint_value *value = &draft->values[i];

		tracepoint->values[i] = (struct tracepoint_value){
			value->number, value->text ? text + (value->text - draft->text) : NULL, value->field
		};
	}
	return tracepoint;
}
