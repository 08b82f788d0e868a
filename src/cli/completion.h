/* Answers the shells' completion scripts from the commands' tables. */
#pragma once

#include "cli/flag_table.h"

/* Prints the words that may stand at `current`, one on each line. None means a file. */
void completion_print(const struct command *command, const char *previous, const char *current);
