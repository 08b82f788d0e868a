/* Compiles patterns for the BPF programs to match text with. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include <schedscope/common.h>

#include "tracepoint_records.h"

/* A zeroed struct is empty; free() releases the items. */
struct globs {
	struct glob *items;
	size_t count;
	size_t capacity;
};

/*
 * Compiles *, ?, [a-z], [!a-z] and \, unless `literal` is set. Returns the glob's index, or a negative errno
 * value.
 */
int globs_add(struct globs *globs, const char *pattern, size_t length, bool literal,
	      struct schedscope_error *err);
