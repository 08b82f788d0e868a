/* A tracepoint in the making. What does not fit is left out, and marks it as truncated. */
#pragma once

#include "base/macros.h"
#include "event/tracepoint.h"

enum {
	TRACEPOINT_BUILDER_TEXT_LIMIT = 20 << 10
};

/* The struct is large, so tracepoint_builder_begin() sets only what needs it. */
struct tracepoint_builder {
	size_t count;
	size_t text_size;
	size_t text_start; /* Where the text of the value being built begins. */
	bool truncated;
	struct tracepoint_value values[TRACEPOINT_MAX_FIELDS];
	char text[TRACEPOINT_BUILDER_TEXT_LIMIT + TRACEPOINT_MAX_FIELDS]; /* With room to end every value. */
};

static inline void tracepoint_builder_begin(struct tracepoint_builder *builder)
{
	builder->count = builder->text_size = builder->text_start = 0;
	builder->truncated = false;
}

static inline void tracepoint_builder_add_number(struct tracepoint_builder *builder, size_t field,
						 uint64_t number)
{
	if (builder->count == TRACEPOINT_MAX_FIELDS)
		builder->truncated = true;
	else
		builder->values[builder->count++] =
			(struct tracepoint_value){ .number = number, .field = field };
}

/* These put text together, and tracepoint_builder_add_text() makes a value of it. */
void tracepoint_builder_put_bytes(struct tracepoint_builder *builder, const void *bytes, size_t size);
void tracepoint_builder_put_hex(struct tracepoint_builder *builder, const uint8_t *bytes, size_t size);
PRINTF_LIKE(2) void tracepoint_builder_put(struct tracepoint_builder *builder, const char *format, ...);
void tracepoint_builder_add_text(struct tracepoint_builder *builder, size_t field, uint64_t number);

/* Returns NULL when out of memory. A truncated one is never typed, since that could not carry the mark. */
struct tracepoint *tracepoint_builder_finish(const struct tracepoint_builder *builder,
					     struct tracepoint_type *type, bool typed);
