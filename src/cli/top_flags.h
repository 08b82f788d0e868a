#pragma once

#include "cli/capture_flags.h"
#include "render/top.h"

struct top_request {
	struct capture_flags capture_flags;
	const char *path; /* NULL unless it was given. */
	uint64_t interval;
	int32_t count; /* 0 for no end. */
	int32_t limit;
	enum grouping grouping;
	enum top_sort sort;
	bool json;
};

#define TOP_TRACE_PATH "top.pftrace"

/* Returns COMMAND_PROCEED, or the exit status after printing help or an error. */
int top_parse_flags(int argc, char **argv, struct top_request *request);
