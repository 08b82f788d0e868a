/*
 * Compiles a filter in ftrace's syntax into tests for a BPF handler:
 *
 *     (bytes > 4096 || rwbs ~ "*W*") && !(comm == sync)
 */
#pragma once

#include "ftrace/format.h"
#include "ftrace/glob.h"

enum {
	FILTER_MAX_TEXT_TESTS = 8
};

/* Fills in the plan's tests. Returns -ENOENT if the format lacks a field, and -EINVAL for other mistakes. */
int filter_compile(const char *text, const struct format *format, struct tracepoint_plan *plan,
		   struct globs *globs, struct schedscope_error *err);
