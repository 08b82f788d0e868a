/* Files of settings that people type: one on each line, with comments after '#'. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct lines {
	char *rest;
	unsigned number; /* The number of the line last returned. */
};

/* The text ends in a NUL after `size`, and is changed in place. False unless it is UTF-8, UTF-16 or the like.
 */
bool lines_begin(struct lines *lines, char *text, size_t size);

/* Returns the next line that says anything, without its comment and outer blanks; NULL after the last. */
char *lines_next(struct lines *lines);

struct setting {
	char *name;  /* The name is in lower case, with '-' for '_' and no '-' in front. */
	char *value; /* The value has lost its quotes, and is empty if there is none. */
};

/* Takes "name = value", "name: value", "name value" or "name". */
struct setting setting_split(char *line);

bool setting_is_boolean(const char *value, bool *out);
