/* Parses a command's arguments by its table. */
#pragma once

#include "cli/flag_table.h"

enum {
	COMMAND_PROCEED = -1
};

/*
 * Applies each flag and operand to the request, in order. Returns COMMAND_PROCEED, or the exit status after
 * printing the help or an error. If `rest` is not NULL, it gets the arguments that follow the flags.
 */
int command_line_parse(const struct command *command, int argc, char **argv, void *request, char ***rest);
