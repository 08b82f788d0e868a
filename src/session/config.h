/* Perfetto's text config, as options of a capture. */
#pragma once

#include <schedscope/common.h>

#include "base/string_list.h"
#include "base/warnings.h"

/* A zeroed struct is empty. Zero stands for "not said". */
struct config {
	uint64_t duration_ns;
	uint64_t buffer_bytes;
	uint64_t size_limit;
	uint32_t frequency; /* The rate of CPU stacks. */
	/* `pids`, which ends with 0, and `comms` say whose stacks to take. Both are empty for everyone's. */
	int32_t *pids;
	size_t pid_count;
	size_t pid_capacity;
	struct string_list comms;
	char *output_path;
	struct string_list events;   /* These are entries for the capture's options.events. */
	struct string_list counters; /* These are entries for its options.counters. */
	struct warnings warnings;
};

/* "-" is standard input. Errors and warnings name the file and the place. */
int config_load(struct config *config, const char *path, struct schedscope_error *err);
int config_parse(struct config *config, const char *name, const char *text, struct schedscope_error *err);

void config_release(struct config *config);
