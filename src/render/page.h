/* Lines of text for a terminal. All that is printed through here is escaped first. */
#pragma once

#include <stdint.h>

#include "base/macros.h"
#include "base/text.h"

enum {
	PAGE_WIDTH = 100
};

/* Prints a line, wrapped at spaces to fit the page. Its leading spaces indent what wraps, too. */
PRINTF_LIKE(2) void page_print(FILE *out, const char *format, ...);

/* Likewise, but what wraps gets this indent. */
PRINTF_LIKE(3) void page_print_hanging(FILE *out, size_t indent, const char *format, ...);

/* Prints a line without wrapping it, so that it can be pasted into a shell. */
PRINTF_LIKE(2) void page_print_whole(FILE *out, const char *format, ...);

/* Returns how many bytes of the text fit in `*width` columns, and lowers that to the columns they take. */
size_t page_fit(const char *text, size_t *width);

/* Adds to the text of a struct that is returned by value, such as a label. */
#define APPEND(line, ...) text_append((line)->text, sizeof((line)->text), __VA_ARGS__)

static inline double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

/* Returns the ending of a noun that follows that count. */
static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}
