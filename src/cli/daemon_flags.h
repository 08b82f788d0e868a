/* The daemon's flags, and its file of settings. */
#pragma once

#include "cli/capture_flags.h"
#include "cli/command_line.h"
#include "cli/token_file.h"
#include "daemon/daemon.h"

struct daemon_request {
	struct capture_flags capture_flags;
	struct daemon_options options;
	bool only_checks;
	int32_t cgroup_limit;
	char *settings; /* The file's text. */
	char token[TOKEN_SIZE];
};

/* Takes a zeroed request. Returns COMMAND_PROCEED, or the exit status after printing help or an error. */
int daemon_parse_flags(int argc, char **argv, struct daemon_request *request);

void daemon_request_release(struct daemon_request *request);
