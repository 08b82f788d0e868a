/* The running kernel's list of tracepoints and their format files. Nothing here writes or mounts. */
#pragma once

#include <schedscope/common.h>

#include "base/string_pool.h"

struct tracefs_event {
	const char *group;
	const char *name;
	const char *path; /* "group/name". */
};

/* Start with fd at -1. */
struct tracefs {
	int fd;
	struct tracefs_event *events; /* They are sorted by path. */
	size_t count;
	size_t capacity;
	struct string_pool strings;
};

int tracefs_open(struct tracefs *tracefs, struct schedscope_error *err);

/* Sets *text to the event's format, for the caller to free. */
int tracefs_read_format(const struct tracefs *tracefs, const struct tracefs_event *event, char **text,
			struct schedscope_error *err);

void tracefs_close(struct tracefs *tracefs);
