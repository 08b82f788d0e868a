/* Any tracepoint, as a list of values, and the types that say what those mean. */
#pragma once

#include <string.h>

#include "base/string_pool.h"

/* Traces store these numbers. */
enum field_kind {
	FIELD_UNSIGNED,
	FIELD_SIGNED,
	FIELD_HEX,
	FIELD_DEVICE, /* As makedev() packs it. */
	FIELD_SYMBOL, /* An address, with its name as the text. */
	FIELD_TEXT,
	FIELD_KIND_COUNT,
};

/* The names under which the kernel prints (value >> shift) & mask. free() releases it. */
struct value_names {
	uint64_t mask;
	uint32_t shift;
	const char *separator; /* NULL unless the names are those of flags. */
	const char *otherwise; /* Is printed for a value with no name, or for no flags set. Can be NULL. */
	size_t count;
	struct value_name {
		uint64_t value;
		const char *name;
	} items[];
};

struct tracepoint_field {
	const char *name;
	uint32_t id; /* The field's id in Perfetto's typed message; 0 if that lacks it. */
	enum field_kind kind;
	struct value_names *names; /* Can be NULL. */
};

/* The tracepoints that flows and reports understand. What ends something follows what begins it. */
enum tracepoint_role {
	ROLE_NONE,
	ROLE_IRQ_ENTER,
	ROLE_IRQ_EXIT,
	ROLE_SOFTIRQ_ENTER,
	ROLE_SOFTIRQ_EXIT,
	ROLE_SYSCALL_ENTER,
	ROLE_SYSCALL_EXIT,
	ROLE_WORK_QUEUED,
	ROLE_WORK_START,
	ROLE_WORK_END,
	ROLE_BLOCK_ISSUE,
	ROLE_BLOCK_COMPLETE,
	ROLE_SIGNAL_SENT,
	ROLE_SIGNAL_TAKEN,
	ROLE_IDLE_STATE,
	ROLE_FREQUENCY,
	ROLE_COUNT,
};

/* A model owns one for each name. All its text is in the model's string pool. */
struct tracepoint_type {
	const char *name;
	const char *group; /* NULL if unknown. */
	uint32_t id;	   /* The id of Perfetto's typed message, or 0. */
	enum tracepoint_role role;
	struct tracepoint_field *fields;
	size_t field_count;
	size_t field_capacity;
	bool unpaired; /* It begins something whose end was not always recorded. */
	bool written;  /* The trace writer has declared it. */
};

enum {
	TRACEPOINT_MAX_FIELDS = 256
};

struct tracepoint_value {
	uint64_t number;
	const char *text; /* NULL for a plain number. */
	size_t field;	  /* Its index in the type. A typed array has a value for each element. */
};

/* One occurrence, in one allocation with its text. */
struct tracepoint {
	struct tracepoint_type *type;
	uint16_t count;
	uint16_t context; /* A set of wake_context. */
	bool typed;
	bool truncated;
	struct tracepoint_value values[];
};

/* Where tracepoint types and their text are kept. */
struct tracepoint_catalog {
	struct map *types; /* The key is the pool id of the name. */
	struct string_pool *strings;
};

/* Returns the type of that name, adding it if need be; NULL when out of memory. */
struct tracepoint_type *tracepoint_type_get(struct tracepoint_catalog catalog, const char *name, size_t size);

/* Returns the field of that name, adding it if need be; NULL without memory or past TRACEPOINT_MAX_FIELDS.
 * Adding one moves the others. */
struct tracepoint_field *tracepoint_field_get(struct tracepoint_catalog catalog, struct tracepoint_type *type,
					      const char *name, size_t size, enum field_kind kind_if_new);

void tracepoint_type_free(void *type);

/* Returns NULL if the tracepoint lacks that field. */
const struct tracepoint_value *tracepoint_find(const struct tracepoint *tracepoint, const char *field);

static inline uint64_t tracepoint_number(const struct tracepoint *tracepoint, const char *field)
{
	const struct tracepoint_value *value = tracepoint_find(tracepoint, field);

	return value ? value->number : 0;
}

enum {
	VALUE_TEXT_SIZE = 1024
};

/* Returns a value as the kernel prints it, perhaps in `buffer`; NULL if that is just a decimal number. */
const char *tracepoint_value_text(const struct tracepoint *tracepoint, const struct tracepoint_value *value,
				  char buffer[VALUE_TEXT_SIZE]);
