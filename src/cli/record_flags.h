#pragma once

#include "cli/capture_flags.h"
#include "cli/command_line.h"
#include "direct/direct.h"

struct record_request {
	struct capture_flags capture_flags;
	const char *path;
	const char *user;
	char **command; /* NULL for none. */
	enum following summary;
	int32_t count; /* Of triggered traces. */
};

/* Returns COMMAND_PROCEED, or the exit status after printing help or an error. */
int record_parse_flags(int argc, char **argv, struct record_request *request);
