/* Tables whose columns are as wide as their cells, and that fit the page. Cells are escaped. */
#pragma once

#include "model/model.h"
#include "render/page.h"

struct table {
	struct model *model;
	const char *columns;
	char **cells;
	size_t count;
	size_t capacity;
};

/*
 * `columns` has 'l' or 'r' for the alignment of each. If the table is too wide, the column with an 'L' is
 * cut short, or else the first. When memory runs out, the table sets the model's flag and prints nothing.
 */
static inline struct table table_begin(struct model *model, const char *columns)
{
	return (struct table){ .model = model, .columns = columns };
}

/* Adds the next cell, row by row. */
PRINTF_LIKE(2) void table_add(struct table *table, const char *format, ...);

/* Adds a cell for each word of a list that commas separate. */
void table_add_headings(struct table *table, const char *headings);

void table_add_count(struct table *table, uint64_t count);
void table_add_duration(struct table *table, uint64_t ns);

/* Prints the table, and frees its cells. */
void table_print(FILE *out, struct table *table);
