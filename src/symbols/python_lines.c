#include "symbols/python_lines.h"

enum {
	INSTRUCTION_SIZE = 2,
	NO_LINE_IN_PAIRS = -128,
	/* From 3.11, an entry's first byte has this bit, its form, and how many instructions it covers. */
	ENTRY_START = 0x80,
	FORM_SAME_LINE = 10,
	FORM_NO_COLUMNS = 13,
	FORM_LONG = 14,
	FORM_NO_LINE = 15,
	VARINT_GOES_ON = 0x40,
	VARINT_BITS = 6
};

static int32_t checked(int64_t line)
{
	return line > 0 && line <= INT32_MAX ? (int32_t)line : 0;
}

static int32_t past_the_end(const struct python_line_table *table, int64_t line)
{
	return table->is_cut ? PYTHON_LINE_CUT_OFF : checked(line);
}

/* Up to 3.9, each pair says after how many bytes the line changes, and by how much. */
static int32_t find_in_steps(const struct python_line_table *table, int64_t offset)
{
	int64_t line = table->first_line;

	for (size_t i = 0; i + 1 < table->size; i += 2) {
		if ((offset -= table->bytes[i]) < 0)
			return checked(line);
		line += (int8_t)table->bytes[i + 1];
	}
	return past_the_end(table, line);
}

/* In 3.10, each pair has the length of a range and the change of line at its start. */
static int32_t find_in_ranges(const struct python_line_table *table, int64_t offset)
{
	int64_t line = table->first_line;

	for (size_t i = 0; i + 1 < table->size; i += 2) {
		int8_t change = (int8_t)table->bytes[i + 1];

		line += change == NO_LINE_IN_PAIRS ? 0 : change;
		if ((offset -= table->bytes[i]) < 0)
			return change == NO_LINE_IN_PAIRS ? 0 : checked(line);
	}
	return past_the_end(table, 0);
}

/* Returns false if the table ends inside the number. */
static bool read_change(const struct python_line_table *table, size_t at, int64_t *change)
{
	uint64_t value = 0;

	for (unsigned shift = 0; at < table->size && shift < 32; at++, shift += VARINT_BITS) {
		value |= (uint64_t)(table->bytes[at] & (VARINT_GOES_ON - 1)) << shift;
		if (!(table->bytes[at] & VARINT_GOES_ON)) {
			*change = value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
			return true;
		}
	}
	return false;
}

static int32_t find_in_entries(const struct python_line_table *table, int64_t instruction)
{
	int64_t line = table->first_line;

	for (size_t i = 0; i < table->size; i++) {
		if (!(table->bytes[i] & ENTRY_START))
			continue;

		int form = table->bytes[i] >> 3 & 0xf;
		int64_t change = form > FORM_SAME_LINE && form < FORM_NO_COLUMNS ? form - FORM_SAME_LINE : 0;

		if ((form == FORM_NO_COLUMNS || form == FORM_LONG) && !read_change(table, i + 1, &change))
			break;
		line += change;
		if ((instruction -= (table->bytes[i] & 7) + 1) < 0)
			return form == FORM_NO_LINE ? 0 : checked(line);
	}
	return past_the_end(table, 0);
}

int32_t python_lines_find(const struct python_line_table *table, int32_t instruction)
{
	if (instruction < 0)
		return checked(table->first_line);
	if (table->minor_version >= 11)
		return find_in_entries(table, instruction);
	return table->minor_version == 10 ? find_in_ranges(table, (int64_t)instruction * INSTRUCTION_SIZE)
					  : find_in_steps(table, (int64_t)instruction * INSTRUCTION_SIZE);
}
