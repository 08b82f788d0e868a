/* One unit's table of source lines. */
#pragma once

#include "symbols/dwarf_reader.h"

struct line_row {
	uint32_t offset; /* From the start of its sequence. */
	uint32_t file;
	uint32_t line;
};

/* A zeroed struct is empty. Its texts lie in the sections. */
struct line_table {
	struct line_file {
		const char *name;
		const char *directory; /* It can be NULL. */
	} * files;
	size_t file_count;
	size_t file_capacity;
	const char *build_directory; /* It can be NULL. */
	struct line_sequence {
		uint64_t start;
		uint64_t end;
		size_t first_row;
		size_t row_count;
	} * sequences;
	size_t sequence_count;
	size_t sequence_capacity;
	struct line_row *rows;
	size_t row_count;
	size_t row_capacity;
};

/* A table that is broken keeps the sequences before the fault. */
void line_table_read(struct line_table *table, const struct dwarf_unit *unit, const struct dwarf_entry *root);

/* Returns NULL if the table does not cover the address. */
const struct line_row *line_table_find(const struct line_table *table, uint64_t address);

/* Returns false if there is no such file, or if its path does not fit. */
bool line_table_path(const struct line_table *table, uint64_t file, char *path, size_t size);

void line_table_release(struct line_table *table);
