#include "symbols/source_lines.h"

#include <dwarf.h>
#include <string.h>

#include "base/array.h"
#include "symbols/dwarf_lines.h"

#define PARSED_BUDGET (16 * MIB)

enum {
	/* Parsing all of a real file takes about three steps for each of its bytes. */
	STEPS_PER_BYTE = 8,
	STEPS_PER_LOOKUP = 20000,
	SCOPES_PER_STEP = 8,
	DEEPEST_ENTRY = 256,
	MOST_ORIGINS = 8,
	SOURCE_PATH_LIMIT = 1024
};

/* One range of a function's code, or of a call that was inlined. */
struct scope {
	uint64_t start;
	uint64_t end;
	uint32_t entry;	 /* Its offset. */
	uint32_t parent; /* The entry of the scope that it is inlined into, or 0. */
};

struct parsed_unit {
	struct line_table table;
	struct scope *scopes; /* Each comes after its parent. */
	size_t scope_count;
	size_t scope_capacity;
};

struct unit_range {
	uint64_t start;
	uint64_t end;
	const struct dwarf_unit *unit;
};

struct source_lines {
	struct dwarf_file file;
	struct dwarf_file supplement;
	struct dwarf_allowance allowance;
	int64_t most_steps;
	size_t loaded_size;
	bool fell_short;
	struct unit_range *ranges; /* By their start. */
	size_t range_count;
	size_t range_capacity;
	struct map parsed; /* By the unit's offset. */
};

/* Takes the ranges of one entry. */
struct collector {
	struct source_lines *lines;
	const struct dwarf_unit *unit;
	struct parsed_unit *parsed;
	uint32_t entry;
	uint32_t parent;
};

static void add_unit_range(void *context, uint64_t start, uint64_t end)
{
	const struct collector *collector = context;
	struct source_lines *lines = collector->lines;

	if (DWARF_RESERVE(&lines->allowance, lines->ranges, lines->range_capacity, lines->range_count + 1))
		lines->ranges[lines->range_count++] = (struct unit_range){ start, end, collector->unit };
}

static int compare_ranges(const void *left, const void *right)
{
	const struct unit_range *a = left, *b = right;

	/* Where the linker kept one of several copies, that of the first unit is the one. */
	return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(b->unit->offset, a->unit->offset);
}

/* A unit whose entries are in a .dwo file would give an inlined function's lines to its caller. */
static void index_units(struct source_lines *lines)
{
	dwarf_file_index(&lines->supplement);
	dwarf_file_index(&lines->file);
	for (size_t i = 0; i < lines->file.unit_count; i++) {
		const struct dwarf_unit *unit = &lines->file.units[i];
		struct dwarf_cursor cursor = dwarf_cursor_in_unit(unit, unit->root);
		struct dwarf_entry root;

		if (dwarf_read_entry(&cursor, unit, &root) && !root.values[AT_DWO_NAME].form)
			dwarf_list_ranges(unit, &root, add_unit_range,
					  &(struct collector){ .lines = lines, .unit = unit });
	}
	if (lines->range_count)
		qsort(lines->ranges, lines->range_count, sizeof(*lines->ranges), compare_ranges);
}

static uint64_t size_of(struct debug_sections file)
{
	return file.elf ? dwarf_file_size(file.elf, file.fd) : 0;
}

struct source_lines *source_lines_load(struct debug_sections file, struct debug_sections supplement,
				       size_t room)
{
	uint64_t size = size_of(file) + size_of(supplement);
	struct source_lines *lines = size <= room ? calloc(1, sizeof(*lines)) : NULL;

	if (!lines)
		return NULL;
	lines->most_steps = (int64_t)size * STEPS_PER_BYTE + STEPS_PER_LOOKUP;
	lines->allowance = (struct dwarf_allowance){ lines->most_steps, (int64_t)room };
	lines->file.allowance = lines->supplement.allowance = &lines->allowance;
	lines->file.supplement = &lines->supplement;

	bool is_read =
		dwarf_file_load(&lines->file, file.elf, file.fd) &&
		(!supplement.elf || dwarf_file_load(&lines->supplement, supplement.elf, supplement.fd));

	if (is_read)
		index_units(lines);
	if (!is_read || !dwarf_spend(&lines->allowance, 0, 0)) {
		source_lines_free(lines);
		return NULL;
	}
	lines->loaded_size = room - (size_t)lines->allowance.bytes;
	source_lines_forget(lines);
	return lines;
}

static void add_scope(void *context, uint64_t start, uint64_t end)
{
	const struct collector *collector = context;
	struct parsed_unit *parsed = collector->parsed;

	if (DWARF_RESERVE(&collector->lines->allowance, parsed->scopes, parsed->scope_capacity,
			  parsed->scope_count + 1))
		parsed->scopes[parsed->scope_count++] =
			(struct scope){ start, end, collector->entry, collector->parent };
}

/* Returns false unless all entries could be read, since a scope that is missing would misplace lines. */
static bool read_scopes(struct collector *collector, struct dwarf_cursor *cursor)
{
	uint32_t parents[DEEPEST_ENTRY] = { 0 };
	struct dwarf_entry entry;

	for (size_t depth = 0; dwarf_has_more(cursor);) {
		collector->entry = (uint32_t)(cursor->at - collector->unit->file->sections[DWARF_INFO].bytes);
		if (!dwarf_read_entry(cursor, collector->unit, &entry) || depth + 1 == DEEPEST_ENTRY)
			return false;

		bool is_inlined = entry.tag == DW_TAG_inlined_subroutine;
		bool is_scope = entry.tag == DW_TAG_subprogram || (is_inlined && parents[depth]);

		collector->parent = is_inlined ? parents[depth] : 0;
		if (is_scope)
			dwarf_list_ranges(collector->unit, &entry, add_scope, collector);
		if (entry.has_children) {
			parents[depth + 1] = is_scope ? collector->entry : parents[depth];
			depth++;
		} else if (!entry.tag && depth) {
			depth--;
		}
	}
	return dwarf_spend(cursor->allowance, 0, 0);
}

static const struct parsed_unit *parse(struct source_lines *lines, const struct dwarf_unit *unit)
{
	struct collector collector = { .lines = lines,
				       .unit = unit,
				       .parsed = map_get(&lines->parsed, unit->offset) };
	struct dwarf_cursor cursor = dwarf_cursor_in_unit(unit, unit->root);
	struct dwarf_entry root;

	if (collector.parsed || !dwarf_spend(&lines->allowance, 0, 2 * sizeof(struct parsed_unit)))
		return collector.parsed;
	collector.parsed = map_get_or_add(&lines->parsed, unit->offset, sizeof(struct parsed_unit));
	if (collector.parsed && dwarf_read_entry(&cursor, unit, &root) && read_scopes(&collector, &cursor))
		line_table_read(&collector.parsed->table, unit, &root);
	return collector.parsed;
}

/* Finds the entries of the calls that are inlined at the address, outermost first. */
static size_t find_calls(const struct parsed_unit *parsed, uint64_t address, uint32_t calls[MOST_INLINED + 1])
{
	uint32_t innermost = 0;
	size_t count = 0;

	for (size_t i = 0; i < parsed->scope_count; i++) {
		const struct scope *scope = &parsed->scopes[i];

		if (address < scope->start || address >= scope->end ||
		    (scope->parent && scope->parent != innermost))
			continue;
		innermost = scope->entry;
		if (!scope->parent)
			count = 0;
		else if (count <= MOST_INLINED)
			calls[count++] = scope->entry;
	}
	return count;
}

/* A mangled name has the namespace too. Any other linkage name is an alias, such as __GI_read. */
static const char *name_of(const struct dwarf_unit *unit, struct dwarf_entry entry, struct string_pool *texts)
{
	const char *name = NULL;

	for (size_t i = 0; i < MOST_ORIGINS && dwarf_follow(&unit, entry.values[AT_ORIGIN], &entry); i++) {
		const char *mangled = dwarf_text(unit, entry.values[AT_LINKAGE_NAME]);
		SCOPED(free) char *plain = mangled ? symbol_demangle(mangled) : NULL;

		if (plain)
			return string_pool_copy(texts, plain, strnlen(plain, SYMBOL_NAME_LIMIT));
		name = name ? name : dwarf_text(unit, entry.values[AT_NAME]);
	}
	return name && *name ? string_pool_copy(texts, name, strnlen(name, SYMBOL_NAME_LIMIT)) : NULL;
}

static struct source_frame frame_at(const struct line_table *table, uint64_t file, uint64_t line,
				    struct string_pool *texts)
{
	char path[SOURCE_PATH_LIMIT];

	if (!line_table_path(table, file, path, sizeof(path)))
		return (struct source_frame){ 0 };
	return (struct source_frame){ .source = string_pool_copy(texts, path, strlen(path)),
				      .line = (uint32_t)line };
}

/* A call that has no name, or that lies too deep, is left out together with those inside it. */
static size_t describe(const struct dwarf_unit *unit, const struct parsed_unit *parsed, uint64_t address,
		       struct string_pool *texts, struct source_frame *frames)
{
	const struct line_row *row = line_table_find(&parsed->table, address);
	uint32_t calls[MOST_INLINED + 1];
	size_t count = 0;

	if (!row)
		return 0;
	frames[0] = frame_at(&parsed->table, row->file, row->line, texts);
	for (size_t i = find_calls(parsed, address, calls); i--;) {
		struct dwarf_cursor cursor = dwarf_cursor_in_unit(unit, calls[i]);
		struct dwarf_entry call;

		if (!dwarf_read_entry(&cursor, unit, &call))
			return 0;
		frames[count].name = i < MOST_INLINED ? name_of(unit, call, texts) : NULL;
		count = frames[count].name ? count + 1 : 0;
		frames[count] = call.values[AT_CALL_FILE].form
					? frame_at(&parsed->table, call.values[AT_CALL_FILE].number,
						   call.values[AT_CALL_LINE].number, texts)
					: (struct source_frame){ 0 };
	}
	return count + 1;
}

size_t source_lines_find(struct source_lines *lines, uint64_t address, struct string_pool *texts,
			 struct source_frame frames[MOST_INLINED + 1])
{
	size_t after = PARTITION_POINT(i, lines->range_count, lines->ranges[i].start <= address), count = 0;

	if (!after || address >= lines->ranges[after - 1].end)
		return 0;
	lines->allowance.steps = MIN(lines->allowance.steps + STEPS_PER_LOOKUP, lines->most_steps);
	if (lines->allowance.bytes < (int64_t)PARSED_BUDGET / 2 &&
	    !map_get(&lines->parsed, lines->ranges[after - 1].unit->offset))
		source_lines_forget(lines);

	const struct parsed_unit *parsed = parse(lines, lines->ranges[after - 1].unit);

	if (parsed && dwarf_spend(&lines->allowance, parsed->scope_count / SCOPES_PER_STEP, 0))
		count = describe(lines->ranges[after - 1].unit, parsed, address, texts, frames);
	if (dwarf_spend(&lines->allowance, 0, 0))
		return count;
	lines->fell_short = true;
	return 0;
}

bool source_lines_fell_short(const struct source_lines *lines)
{
	return lines->fell_short;
}

static void free_parsed(void *pointer)
{
	struct parsed_unit *parsed = pointer;

	line_table_release(&parsed->table);
	free(parsed->scopes);
	free(parsed);
}

void source_lines_forget(struct source_lines *lines)
{
	if (!lines)
		return;
	map_release(&lines->parsed, free_parsed);
	dwarf_file_forget(&lines->file);
	dwarf_file_forget(&lines->supplement);
	lines->allowance.bytes = PARSED_BUDGET;
}

size_t source_lines_loaded_size(const struct source_lines *lines)
{
	return lines ? lines->loaded_size : 0;
}

size_t source_lines_memory(const struct source_lines *lines)
{
	return lines ? lines->loaded_size + PARSED_BUDGET - (size_t)MAX(lines->allowance.bytes, 0) : 0;
}

void source_lines_free(struct source_lines *lines)
{
	if (!lines)
		return;
	map_release(&lines->parsed, free_parsed);
	dwarf_file_release(&lines->file);
	dwarf_file_release(&lines->supplement);
	free(lines->ranges);
	free(lines);
}
