#pragma once

#include "cli/selection.h"

struct record_request {
	struct schedscope_capture_options options;
	struct selection_flags selection; /* Holds what the options point to. */
	const char *path;
	const char *user;
	char **command;	  /* NULL for none. */
	int32_t ready_fd; /* Negative for none. */
};

enum {
	RECORD_PROCEED = -1
};

/* Returns RECORD_PROCEED, or the exit status after printing help or an error. */
int record_parse_flags(int argc, char **argv, struct record_request *request);
