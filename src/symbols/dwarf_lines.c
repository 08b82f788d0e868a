#include "symbols/dwarf_lines.h"

#include <dwarf.h>
#include <string.h>

#include "base/array.h"

enum {
	MOST_COLUMNS = 8
};

/* The machine that runs a table's program. */
struct line_reader {
	struct line_table *table;
	struct dwarf_cursor cursor;
	struct dwarf_unit unit; /* With the table's own version and size of offsets. */
	uint64_t instruction_size;
	int8_t line_base;
	uint8_t line_range;
	uint8_t opcode_base;
	const uint8_t *operand_counts;
	const char **directories;
	size_t directory_count;
	size_t directory_capacity;

	uint64_t address;
	uint64_t file;
	uint64_t line;
	struct line_sequence sequence;
};

static void add_directory(struct line_reader *reader, const char *name, uint64_t unused)
{
	if (DWARF_RESERVE(reader->cursor.allowance, reader->directories, reader->directory_capacity,
			  reader->directory_count + 1))
		reader->directories[reader->directory_count++] = name;
	else
		reader->cursor.failed = true;
}

/* Directory 0 is that of the build. */
static void add_file(struct line_reader *reader, const char *name, uint64_t directory)
{
	struct line_table *table = reader->table;

	if (DWARF_RESERVE(reader->cursor.allowance, table->files, table->file_capacity,
			  table->file_count + 1))
		table->files[table->file_count++] =
			(struct line_file){ name, directory && directory < reader->directory_count
							  ? reader->directories[directory]
							  : NULL };
	else
		reader->cursor.failed = true;
}

/* Before DWARF 5, both lists count from 1. */
static void read_old_lists(struct line_reader *reader)
{
	struct dwarf_cursor *cursor = &reader->cursor;
	const char *name;

	add_directory(reader, NULL, 0);
	while ((name = dwarf_read_value(cursor, &reader->unit, DW_FORM_string).text) && *name)
		add_directory(reader, name, 0);
	add_file(reader, NULL, 0);
	while ((name = dwarf_read_value(cursor, &reader->unit, DW_FORM_string).text) && *name) {
		add_file(reader, name, dwarf_read_leb(cursor, false));
		dwarf_read_leb(cursor, false); /* Its time and its size. */
		dwarf_read_leb(cursor, false);
	}
}

static void read_list(struct line_reader *reader,
		      void (*add)(struct line_reader *reader, const char *name, uint64_t directory))
{
	struct dwarf_cursor *cursor = &reader->cursor;
	uint64_t columns = dwarf_read_fixed(cursor, 1), meanings[MOST_COLUMNS], forms[MOST_COLUMNS];

	if (columns > MOST_COLUMNS) {
		cursor->failed = true;
		return;
	}
	for (size_t i = 0; i < columns; i++) {
		meanings[i] = dwarf_read_leb(cursor, false);
		forms[i] = dwarf_read_leb(cursor, false);
	}
	for (uint64_t count = dwarf_read_leb(cursor, false); count && columns && !cursor->failed; count--) {
		const char *name = NULL;
		uint64_t directory = 0;

		for (size_t i = 0; i < columns; i++) {
			struct dwarf_value value = dwarf_read_value(cursor, &reader->unit, forms[i]);

			name = meanings[i] == DW_LNCT_path ? dwarf_text(&reader->unit, value) : name;
			directory = meanings[i] == DW_LNCT_directory_index ? value.number : directory;
		}
		add(reader, name, directory);
	}
}

/* Leaves the cursor at the program. */
static void read_header(struct line_reader *reader)
{
	struct dwarf_cursor *cursor = &reader->cursor;

	reader->unit.offset_size = dwarf_read_length(cursor);

	uint64_t version = dwarf_read_fixed(cursor, 2);

	dwarf_skip(cursor, version >= 5 ? 2 : 0);

	uint64_t size = dwarf_read_fixed(cursor, reader->unit.offset_size);
	struct dwarf_cursor program = *cursor;

	dwarf_skip(&program, size);
	reader->instruction_size = dwarf_read_fixed(cursor, 1);
	dwarf_skip(cursor, version >= 4 ? 2 : 1);
	reader->line_base = (int8_t)dwarf_read_fixed(cursor, 1);
	reader->line_range = (uint8_t)dwarf_read_fixed(cursor, 1);
	reader->opcode_base = (uint8_t)dwarf_read_fixed(cursor, 1);
	reader->operand_counts = cursor->at;
	dwarf_skip(cursor, reader->opcode_base - UINT64_C(1));
	if (version >= 5) {
		read_list(reader, add_directory);
		read_list(reader, add_file);
	} else {
		read_old_lists(reader);
	}
	program.failed |= cursor->failed || version < 2 || version > 5 || !reader->line_range;
	*cursor = program;
}

/* Of several rows at one address, the last counts. */
static void add_row(struct line_reader *reader)
{
	struct line_table *table = reader->table;
	struct line_sequence *sequence = &reader->sequence;

	if (!sequence->row_count)
		sequence->start = reader->address;

	struct line_row row = { (uint32_t)(reader->address - sequence->start), (uint32_t)reader->file,
				(uint32_t)reader->line };
	size_t end = table->row_count + sequence->row_count;
	struct line_row *last = sequence->row_count ? &table->rows[end - 1] : NULL;

	if (last && last->offset == row.offset) {
		*last = row;
	} else if (last && last->file == row.file && last->line == row.line) {
		return;
	} else if (DWARF_RESERVE(reader->cursor.allowance, table->rows, table->row_capacity, end + 1) &&
		   table->rows) {
		table->rows[end] = row;
		sequence->row_count++;
	} else {
		reader->cursor.failed = true;
	}
}

static void end_sequence(struct line_reader *reader)
{
	struct line_table *table = reader->table;
	struct line_sequence sequence = { reader->sequence.start, reader->address, table->row_count,
					  reader->sequence.row_count };

	if (sequence.row_count && !dwarf_is_dropped(sequence.start) &&
	    sequence.end - sequence.start <= UINT32_MAX &&
	    DWARF_RESERVE(reader->cursor.allowance, table->sequences, table->sequence_capacity,
			  table->sequence_count + 1)) {
		table->sequences[table->sequence_count++] = sequence;
		table->row_count += sequence.row_count;
	}
	reader->sequence.row_count = reader->address = 0;
	reader->file = reader->line = 1;
}

static void run_extended(struct line_reader *reader)
{
	uint64_t size = dwarf_read_leb(&reader->cursor, false);
	struct dwarf_cursor operands = reader->cursor;
	uint64_t opcode = dwarf_read_fixed(&operands, 1);

	dwarf_skip(&reader->cursor, size);
	if (opcode == DW_LNE_end_sequence)
		end_sequence(reader);
	else if (opcode == DW_LNE_set_address)
		reader->address = dwarf_read_fixed(&operands, sizeof(reader->address));
}

static void run_standard(struct line_reader *reader, uint64_t opcode)
{
	struct dwarf_cursor *cursor = &reader->cursor;

	switch (opcode) {
	case DW_LNS_copy:
		add_row(reader);
		break;
	case DW_LNS_advance_pc:
		reader->address += dwarf_read_leb(cursor, false) * reader->instruction_size;
		break;
	case DW_LNS_advance_line:
		reader->line += dwarf_read_leb(cursor, true);
		break;
	case DW_LNS_set_file:
		reader->file = dwarf_read_leb(cursor, false);
		break;
	case DW_LNS_const_add_pc:
		reader->address +=
			(255U - reader->opcode_base) / reader->line_range * reader->instruction_size;
		break;
	case DW_LNS_fixed_advance_pc:
		reader->address += dwarf_read_fixed(cursor, 2);
		break;
	default:
		for (size_t i = 0; i < reader->operand_counts[opcode - 1]; i++)
			dwarf_read_leb(cursor, false);
	}
}

static int compare_sequences(const void *left, const void *right)
{
	return COMPARE(((const struct line_sequence *)left)->start,
		       ((const struct line_sequence *)right)->start);
}

void line_table_read(struct line_table *table, const struct dwarf_unit *unit, const struct dwarf_entry *root)
{
	struct line_reader reader = { .table = table,
				      .cursor = dwarf_cursor_at(unit->file, DWARF_LINE,
								root->values[AT_STMT_LIST].number),
				      .unit = *unit,
				      .file = 1,
				      .line = 1 };

	if (!root->values[AT_STMT_LIST].form)
		return;
	table->build_directory = dwarf_text(unit, root->values[AT_COMP_DIR]);
	read_header(&reader);
	while (dwarf_has_more(&reader.cursor)) {
		uint64_t opcode = dwarf_read_fixed(&reader.cursor, 1), special = opcode - reader.opcode_base;

		if (!opcode) {
			run_extended(&reader);
		} else if (opcode < reader.opcode_base) {
			run_standard(&reader, opcode);
		} else {
			reader.address += special / reader.line_range * reader.instruction_size;
			reader.line += (uint64_t)(int64_t)reader.line_base + special % reader.line_range;
			add_row(&reader);
		}
	}
	free(reader.directories);
	if (table->sequence_count)
		qsort(table->sequences, table->sequence_count, sizeof(*table->sequences), compare_sequences);
}

const struct line_row *line_table_find(const struct line_table *table, uint64_t address)
{
	size_t after = PARTITION_POINT(i, table->sequence_count, table->sequences[i].start <= address);
	const struct line_sequence *sequence = after ? &table->sequences[after - 1] : NULL;

	if (!sequence || address >= sequence->end)
		return NULL;

	const struct line_row *rows = table->rows + sequence->first_row;

	after = PARTITION_POINT(i, sequence->row_count, rows[i].offset <= address - sequence->start);
	return after ? &rows[after - 1] : NULL;
}

bool line_table_path(const struct line_table *table, uint64_t file, char *path, size_t size)
{
	if (file >= table->file_count || !table->files[file].name)
		return false;

	const char *parts[] = { table->build_directory, table->files[file].directory,
				table->files[file].name };
	size_t length = 0;

	/* A relative build directory is what a prefix map has left, and the others then begin with it too. */
	if (parts[0] && *parts[0] != '/' && parts[1])
		parts[0] = NULL;
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		size_t part = parts[i] ? strnlen(parts[i], size) : 0;

		if (!part)
			continue;
		length = *parts[i] == '/' ? 0 : length;
		if (length + part + 2 > size)
			return false;
		if (length)
			path[length++] = '/';
		memcpy(path + length, parts[i], part + 1);
		length += part;
	}
	return length;
}

void line_table_release(struct line_table *table)
{
	free(table->files);
	free(table->sequences);
	free(table->rows);
}
