/* A file's sections and units, and their entries. */
#include <dwarf.h>

#include "base/array.h"
#include "symbols/dwarf_reader.h"

enum {
	HIGHEST_CODE = 1 << 16,
	TABLE_OVERHEAD = 96
};

/* For each code, where its abbreviation goes on in the section; 0 if it has none. */
struct abbreviations {
	uint32_t *offsets;
	size_t capacity;
};

static const char *const section_names[DWARF_SECTION_COUNT] = {
	".debug_info",	 ".debug_abbrev",   ".debug_str",  ".debug_line",	 ".debug_line_str",
	".debug_ranges", ".debug_rnglists", ".debug_addr", ".debug_str_offsets",
};

uint64_t dwarf_file_size(Elf *elf, int fd)
{
	uint64_t size = 0;

	for (size_t i = 0; i < DWARF_SECTION_COUNT; i++)
		size += MIN(elf_file_inflated_size(elf, fd, section_names[i]), LARGEST_SECTION);
	return size;
}

bool dwarf_file_load(struct dwarf_file *file, Elf *elf, int fd)
{
	for (size_t i = 0; i < DWARF_SECTION_COUNT; i++) {
		uint64_t size = elf_file_inflated_size(elf, fd, section_names[i]);

		if (!size)
			continue;
		if (size > LARGEST_SECTION || !dwarf_spend(file->allowance, 0, size) ||
		    !(file->sections[i].bytes = calloc(size + 1, 1)) ||
		    !elf_file_inflate(elf, fd, section_names[i], file->sections[i].bytes, size))
			return false;
		file->sections[i].size = size;
	}
	return true;
}

/* Reads the next attribute's name, form and constant. Returns false after the last. */
static bool read_specification(struct dwarf_cursor *cursor, uint64_t *name, struct dwarf_value *value)
{
	*name = dwarf_read_leb(cursor, false);
	value->form = dwarf_read_leb(cursor, false);
	value->number = value->form == DW_FORM_implicit_const ? dwarf_read_leb(cursor, true) : 0;
	return (*name || value->form) && !cursor->failed;
}

static const struct abbreviations *abbreviations_of(const struct dwarf_unit *unit)
{
	struct dwarf_file *file = unit->file;
	struct abbreviations *table = map_get(&file->abbreviations, unit->abbreviations);

	if (table || !dwarf_spend(file->allowance, 0, TABLE_OVERHEAD) ||
	    !(table = map_get_or_add(&file->abbreviations, unit->abbreviations, sizeof(*table))))
		return table;

	struct dwarf_cursor cursor = dwarf_cursor_at(file, DWARF_ABBREV, unit->abbreviations);

	for (uint64_t code, name;
	     (code = dwarf_read_leb(&cursor, false)) && code < HIGHEST_CODE && !cursor.failed;) {
		if (!DWARF_RESERVE(file->allowance, table->offsets, table->capacity, code + 1))
			break;
		table->offsets[code] = (uint32_t)(cursor.at - file->sections[DWARF_ABBREV].bytes);
		dwarf_read_leb(&cursor, false);
		dwarf_skip(&cursor, 1);
		while (read_specification(&cursor, &name, &(struct dwarf_value){ 0 }))
			continue;
	}
	return table;
}

static enum dwarf_attribute attribute_of(uint64_t name)
{
	switch (name) {
	case DW_AT_name:
		return AT_NAME;
	case DW_AT_linkage_name:
	case DW_AT_MIPS_linkage_name:
		return AT_LINKAGE_NAME;
	case DW_AT_abstract_origin:
	case DW_AT_specification:
		return AT_ORIGIN;
	case DW_AT_low_pc:
		return AT_LOW_PC;
	case DW_AT_high_pc:
		return AT_HIGH_PC;
	case DW_AT_ranges:
		return AT_RANGES;
	case DW_AT_call_file:
		return AT_CALL_FILE;
	case DW_AT_call_line:
		return AT_CALL_LINE;
	case DW_AT_stmt_list:
		return AT_STMT_LIST;
	case DW_AT_comp_dir:
		return AT_COMP_DIR;
	case DW_AT_dwo_name:
	case DW_AT_GNU_dwo_name:
		return AT_DWO_NAME;
	case DW_AT_str_offsets_base:
		return AT_STR_OFFSETS_BASE;
	case DW_AT_addr_base:
		return AT_ADDR_BASE;
	case DW_AT_rnglists_base:
		return AT_RNGLISTS_BASE;
	default:
		return AT_OTHER;
	}
}

bool dwarf_read_entry(struct dwarf_cursor *cursor, const struct dwarf_unit *unit, struct dwarf_entry *entry)
{
	uint64_t code = dwarf_read_leb(cursor, false), name;
	const struct abbreviations *table = code ? abbreviations_of(unit) : NULL;
	struct dwarf_value specified;

	*entry = (struct dwarf_entry){ 0 };
	if (!table || code >= table->capacity || !table->offsets[code])
		return !code && !cursor->failed;

	struct dwarf_cursor abbreviation = dwarf_cursor_at(unit->file, DWARF_ABBREV, table->offsets[code]);

	entry->tag = dwarf_read_leb(&abbreviation, false);
	entry->has_children = dwarf_read_fixed(&abbreviation, 1);
	while (!cursor->failed && read_specification(&abbreviation, &name, &specified)) {
		struct dwarf_value *value = &entry->values[attribute_of(name)];

		*value = dwarf_read_value(cursor, unit, specified.form);
		value->number += specified.number;
	}
	return entry->tag && !cursor->failed && !abbreviation.failed;
}

/* Returns false for a unit that we cannot read, or that has only types. */
static bool read_header(struct dwarf_cursor *cursor, struct dwarf_unit *unit)
{
	uint64_t version = dwarf_read_fixed(cursor, 2), type = DW_UT_compile, address_size;

	if (version >= 5) {
		type = dwarf_read_fixed(cursor, 1);
		address_size = dwarf_read_fixed(cursor, 1);
		unit->abbreviations = dwarf_read_fixed(cursor, unit->offset_size);
	} else {
		unit->abbreviations = dwarf_read_fixed(cursor, unit->offset_size);
		address_size = dwarf_read_fixed(cursor, 1);
	}
	unit->version = (uint8_t)version;
	unit->root = (uint64_t)(cursor->at - unit->file->sections[DWARF_INFO].bytes);
	return version >= 2 && version <= 5 && address_size == sizeof(uint64_t) &&
	       (type == DW_UT_compile || type == DW_UT_partial);
}

void dwarf_file_index(struct dwarf_file *file)
{
	struct dwarf_entry root;

	for (uint64_t offset = 0;;) {
		struct dwarf_cursor cursor = dwarf_cursor_at(file, DWARF_INFO, offset);
		struct dwarf_unit unit = { .file = file,
					   .offset = offset,
					   .offset_size = dwarf_read_length(&cursor) };

		if (cursor.failed)
			return;
		offset = unit.end = (uint64_t)(cursor.end - file->sections[DWARF_INFO].bytes);
		if (!read_header(&cursor, &unit) || !dwarf_read_entry(&cursor, &unit, &root))
			continue;
		unit.str_offsets_base = root.values[AT_STR_OFFSETS_BASE].number;
		unit.addr_base = root.values[AT_ADDR_BASE].number;
		unit.rnglists_base = root.values[AT_RNGLISTS_BASE].number;
		unit.low_pc = dwarf_address(&unit, root.values[AT_LOW_PC]);
		if (!DWARF_RESERVE(file->allowance, file->units, file->unit_capacity, file->unit_count + 1))
			return;
		file->units[file->unit_count++] = unit;
	}
}

static const struct dwarf_unit *unit_at(const struct dwarf_file *file, uint64_t offset)
{
	size_t index = file ? PARTITION_POINT(i, file->unit_count, file->units[i].end <= offset) : 0;

	return file && index < file->unit_count ? &file->units[index] : NULL;
}

bool dwarf_follow(const struct dwarf_unit **unit, struct dwarf_value value, struct dwarf_entry *entry)
{
	switch (value.form) {
	case DW_FORM_ref1 ... DW_FORM_ref_udata:
		value.number += (*unit)->offset;
		break;
	case DW_FORM_ref_addr:
		*unit = unit_at((*unit)->file, value.number);
		break;
	case DW_FORM_ref_sup4:
	case DW_FORM_ref_sup8:
	case DW_FORM_GNU_ref_alt:
		*unit = unit_at((*unit)->file->supplement, value.number);
		break;
	default:
		return false;
	}
	if (!*unit)
		return false;

	struct dwarf_cursor cursor = dwarf_cursor_in_unit(*unit, value.number);

	return dwarf_read_entry(&cursor, *unit, entry);
}

static void free_abbreviations(void *table)
{
	free(((struct abbreviations *)table)->offsets);
	free(table);
}

void dwarf_file_forget(struct dwarf_file *file)
{
	map_release(&file->abbreviations, free_abbreviations);
}

void dwarf_file_release(struct dwarf_file *file)
{
	for (size_t i = 0; i < DWARF_SECTION_COUNT; i++)
		free(file->sections[i].bytes);
	free(file->units);
	dwarf_file_forget(file);
}
