/* Decodes the line tables of CPython's code objects, which have had three formats. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct python_line_table {
	unsigned minor_version;
	int32_t first_line;
	const uint8_t *bytes;
	size_t size;
	bool is_cut;
};

enum {
	PYTHON_LINE_CUT_OFF = -1
};

/* Returns an instruction's line, 0 if it has none, or PYTHON_LINE_CUT_OFF if a cut table ends before it. */
int32_t python_lines_find(const struct python_line_table *table, int32_t instruction);
