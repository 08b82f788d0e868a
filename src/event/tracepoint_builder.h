/* A tracepoint in the making. What does not fit is left out, and marks it as truncated. */
#pragma once

#include "base/macros.h"
#include "event/tracepoint.h"

enum {
	DRAFT_TEXT_LIMIT = 20 << 10
};

/* Large, so draft_begin() sets only what needs it. */
struct tracepoint_draft {
	size_t count;
	size_t text_size;
	size_t text_start; /* Of the value being put together. */
	bool truncated;
	struct tracepoint_value values[TRACEPOINT_MAX_FIELDS];
	char text[DRAFT_TEXT_LIMIT + TRACEPOINT_MAX_FIELDS]; /* With room to end every value. */
};

static inline void draft_begin(struct tracepoint_draft *draft)
{
	draft->count = draft->text_size = draft->text_start = 0;
	draft->truncated = false;
}

static inline void draft_add_number(struct tracepoint_draft *draft, size_t field, uint64_t number)
{
	if (draft->count == TRACEPOINT_MAX_FIELDS)
		draft->truncated = true;
	else
		draft->values[draft->count++] = (struct tracepoint_value){ .number = number, .field = field };
}

/* These put text together, and draft_add_text() makes a value of it. */
void draft_put_bytes(struct tracepoint_draft *draft, const void *bytes, size_t size);
void draft_put_hex(struct tracepoint_draft *draft, const uint8_t *bytes, size_t size);
PRINTF_LIKE(2) void draft_put(struct tracepoint_draft *draft, const char *format, ...);
void draft_add_text(struct tracepoint_draft *draft, size_t field, uint64_t number);

/* Returns NULL when out of memory. A truncated one is never typed, since that could not carry the mark. */
struct tracepoint *draft_finish(const struct tracepoint_draft *draft, struct tracepoint_type *type,
				bool typed);
