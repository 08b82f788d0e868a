/* Prints a command's help from its table. scripts/man-page makes the man page from that. */
#pragma once

#include "cli/flag_table.h"

void help_print(const struct command *command);
