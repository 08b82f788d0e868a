/* A file of a command's long options, one on each line: "window = 30s". */
#pragma once

#include "cli/flag_table.h"

/*
 * Applies each setting to the request as if it were a flag. Errors name the line. Values point into *text,
 * which the caller frees.
 */
bool settings_file_apply(const char *path, const struct command *command, void *request, char **text);
