/* Where a tracepoint's record holds each field, and how the kernel shows it. */
#pragma once

#include <string.h>

#include <schedscope/common.h>

#include "base/macros.h"
#include "event/tracepoint.h"
#include "ftrace/tracefs.h"

enum field_storage {
	STORED_IN_PLACE,
	STORED_DYNAMIC, /* __data_loc or __rel_loc. */
	STORED_POINTER, /* The field points to a string in the kernel. */
};

enum field_shape {
	SHAPE_NUMBER,
	SHAPE_HEX,
	SHAPE_DEVICE,
	SHAPE_FUNCTION,
	SHAPE_CODE_ADDRESS, /* A function and an offset. */
	/* The rest become text. */
	SHAPE_TEXT,
	SHAPE_ARRAY,
	SHAPE_BYTES,
	SHAPE_CPUS,
	SHAPE_IPV4,
	SHAPE_IPV6,
	SHAPE_SOCKET_ADDRESS,
};

struct format_field {
	const char *name;
	const char *c_type;
	uint16_t offset;
	uint16_t size;
	uint16_t element_size;
	uint16_t dynamic_base; /* The offset of a dynamic field's data counts from here. */
	bool is_signed;
	enum field_storage storage;
	enum field_shape shape;
	struct value_names *names; /* Can be NULL. */
};

struct format {
	const char *group;
	const char *name;
	uint32_t id;	     /* The kernel's id for the event. */
	uint32_t fixed_size; /* The size includes the common fields, which `fields` leaves out. */
	size_t field_count;
	struct format_field fields[];
};

/* What parsing needs. Text goes into the pool. */
struct format_parser {
	struct string_pool *strings;
	/* Resolves an enumerator that a format names but does not define. It can be NULL. */
	bool (*find_enumerator)(void *context, const char *name, uint64_t *value);
	void *context;
};

/* libtraceevent parses on global state, so only one thread at a time may call this. */
int format_parse(const struct format_parser *parser, const char *group, const char *text, struct format **out,
		 struct schedscope_error *err);

struct tep_event;

/* Takes an event that libtraceevent has parsed already. */
int format_from_event(const struct format_parser *parser, const struct tep_event *event, struct format **out,
		      struct schedscope_error *err);

/* Reads and parses the format of an event of the running kernel. It too is for one thread at a time. */
int format_load(const struct format_parser *parser, const struct tracefs *tracefs,
		const struct tracefs_event *event, struct format **out, struct schedscope_error *err);

/* Returns NULL if the format has no such field. */
static inline const struct format_field *format_find_field(const struct format *format, const char *name)
{
	for (size_t i = 0; i < format->field_count; i++)
		if (strcmp(format->fields[i].name, name) == 0)
			return &format->fields[i];
	return NULL;
}

static inline bool field_is_symbol(const struct format_field *field)
{
	return field->shape == SHAPE_FUNCTION || field->shape == SHAPE_CODE_ADDRESS;
}

void format_free(struct format *format);
DEFINE_SCOPED(struct format, format_free)
