/* Text on standard output that fits 100 columns. Everything printed through here is escaped first. */
#pragma once

#include <stddef.h>

#include "base/macros.h"

enum {
	PAGE_WIDTH = 100
};

/* Start with the first three set. */
struct table {
	FILE *out;
	const char *alignment; /* 'l' or 'r' for each column. */
	size_t flexible;       /* The column that is cut short if the table is too wide. */
	char **cells;
	size_t count;
	size_t capacity;
};

/* Adds the next cell, row by row. */
PRINTF_LIKE(2) void table_add(struct table *table, const char *format, ...);

/* Adds a cell for each word of a list that commas separate. */
void table_add_headings(struct table *table, const char *headings);

/* Also frees the cells. */
void table_print(struct table *table);

/* Prints a line, wrapped at spaces. Leading spaces indent what wraps, too. */
PRINTF_LIKE(1) void print_wrapped(const char *format, ...);

/* Prints a line whole, so that it can be pasted into a shell. */
PRINTF_LIKE(1) void print_command(const char *format, ...);
