/* What a user asks to probe, such as "/usr/bin/redis-server:processCommand,ret:int". */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include <schedscope/common.h>

#include "probe_records.h"

enum probe_kind {
	PROBE_FUNCTION,
	PROBE_USDT,
	PROBE_KERNEL
};

enum value_type {
	TYPE_UNWANTED,
	TYPE_NATURAL, /* The type is what a USDT site or the kernel says, or else a long. */
	TYPE_INT,
	TYPE_UINT,
	TYPE_LONG,
	TYPE_ULONG,
	TYPE_HEX,
	TYPE_STR,
	TYPE_COUNT
};

enum {
	PROBE_SPEC_LIMIT = 1024,
	LAST_ARGUMENT = 12
};

struct probe_value {
	enum value_type type;
	unsigned index; /* Arguments count from 0 here, and from 1 in their names. */
	char name[8];
};

struct probe_spec {
	enum probe_kind kind;
	char text[PROBE_SPEC_LIMIT];
	char path[PATH_MAX]; /* It is absolute, and empty for the kernel. */
	char provider[PROBE_SPEC_LIMIT];
	char pattern[PROBE_SPEC_LIMIT];
	char end_name[PROBE_SPEC_LIMIT]; /* The USDT site that ends the section, if the user named one. */
	struct probe_value values[PROBE_VALUES];
};

int probe_spec_parse(const char *text, struct probe_spec *spec, struct schedscope_error *err);

/* Makes the name of a file absolute. One without a slash is looked for as a shell would, and then here. */
int probe_spec_find_file(const char *name, char path[PATH_MAX], struct schedscope_error *err);

static inline bool probe_spec_wants_arguments(const struct probe_spec *spec)
{
	return spec->values[0].type != TYPE_UNWANTED;
}
