#include "ftrace/glob.h"

#include <string.h>

#include "base/array.h"
#include "base/error.h"

enum {
	CHARACTERS = 256
};

/* Returns the length of the class that `pattern` starts with, or 0 if its bracket is an ordinary one. */
static size_t class_length(const char *pattern, size_t length)
{
	size_t first = length > 1 && pattern[1] == '!' ? 2 : 1;
	const char *end = first < length ? memchr(pattern + first + 1, ']', length - first - 1) : NULL;

	return end ? (size_t)(end - pattern) + 1 : 0;
}

static bool class_contains(const unsigned char *class, size_t length, unsigned character)
{
	bool inverted = class[1] == '!';

	for (size_t i = 1 + inverted; i < length - 1; i++) {
		unsigned first = class[i];

		if (i + 3 < length && class[i + 1] == '-')
			i += 2;
		if (first <= character && character <= class[i])
			return !inverted;
	}
	return inverted;
}

/* Returns how much of the pattern the step took. */
static size_t add_step(struct glob *glob, const char *pattern, size_t length, bool literal)
{
	size_t class = !literal && *pattern == '[' ? class_length(pattern, length) : 0;
	size_t escaped = !literal && *pattern == '\\' && length > 1;

	glob->last <<= 1;
	if (!class && (literal || *pattern != '?')) {
		glob->steps[(unsigned char)pattern[escaped]] |= glob->last;
		return 1 + escaped;
	}
	for (unsigned character = 0; character < CHARACTERS; character++)
		if (!class || class_contains((const unsigned char *)pattern, class, character))
			glob->steps[character] |= glob->last;
	return class ? class : 1;
}

int globs_add(struct globs *globs, const char *pattern, size_t length, bool literal,
	      struct schedscope_error *err)
{
	struct glob glob = { .last = 1 };

	for (size_t at = 0; at < length;) {
		if (!literal && pattern[at] == '*') {
			glob.stars |= glob.last;
			at++;
		} else if (glob.last >> GLOB_MAX_STEPS) {
			return error_set(
				err, -EINVAL,
				"'%.20s...' is longer than the limit of %d characters; match a part with *",
				pattern, GLOB_MAX_STEPS);
		} else {
			at += add_step(&glob, pattern + at, length - at, literal);
		}
	}
	for (size_t i = 0; i < globs->count; i++)
		if (memcmp(&globs->items[i], &glob, sizeof(glob)) == 0)
			return (int)i;
	if (!ARRAY_RESERVE(globs->items, globs->capacity, globs->count + 1))
		return error_no_memory(err);
	globs->items[globs->count] = glob;
	return (int)globs->count++;
}
