/* The one table of our events' names and fields. The writer, the reader and the triggers all follow it. */
#pragma once

#include "event/event.h"

enum {
	EVENT_FIELD_LIMIT = 6
};

enum event_field_kind {
	EVENT_FIELD_NUMBER,
	EVENT_FIELD_STRING, /* The member holds an id in the model's string pool. */
	EVENT_FIELD_FLAG,   /* The value is one bit of the member. */
};

struct event_field {
	const char *name;
	uint8_t offset; /* The member's place in struct event. */
	uint8_t size;
	uint8_t kind;
	uint8_t flag;
	uint8_t highest; /* If not 0, the member is an enum, and this is its last value. */
};

struct event_type {
	const char *group; /* The group of the kernel's tracepoint; NULL for an event of our own. */
	const char *name;  /* NULL if the event has no name in a trace. */
	/* A trace holds an event of our own as a generic one, with these fields. They end with a NULL name.
	 */
	struct event_field fields[EVENT_FIELD_LIMIT + 1];
};

const struct event_type *event_type_of(enum event_kind kind);

static inline bool event_type_is_generic(const struct event_type *type)
{
	return type->name && !type->group;
}

uint64_t event_field_get(const struct event *event, const struct event_field *field);
void event_field_set(struct event *event, const struct event_field *field, uint64_t value);
