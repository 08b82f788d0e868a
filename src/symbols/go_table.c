#include "symbols/go_table.h"

#include <string.h>

#include "base/array.h"
#include "symbols/go_module.h"

#define NONE UINT32_MAX

/* The start of a function's record is the same in every version. Its last bytes are flags and counts. */
enum {
	RECORD_NAME = 4,
	RECORD_FRAME_SIZES = 16,
	RECORD_FILES = 20,
	RECORD_LINES = 24,
	RECORD_TABLE_COUNT = 28,
	RECORD_UNIT = 32,
	FLAGS_BEFORE_END = 3,
	DATA_COUNT_BEFORE_END = 1,
	TABLE_OF_INLINED_CALLS = 2,
	DATA_OF_INLINED_CALLS = 3
};

enum {
	HEADER_QUANTUM = 6,
	HEADER_FUNCTION_COUNT = 8,
	INDEX_ENTRY_SIZE = 8,
	/* No table says how long the last list of inlined calls is. */
	LARGEST_INLINED_LIST = 256 << 10,
	CHECKED_LISTS = 16
};

struct layout {
	uint32_t magic;
	uint32_t record_size;
	uint32_t inlined_size;
	uint32_t inlined_name;
	uint32_t inlined_call_site;
};

static const struct layout layouts[] = {
	{ 0xfffffff0, 40, 20, 12, 16 }, /* Go 1.18 and 1.19 */
	{ 0xfffffff1, 44, 16, 4, 8 },	/* Go 1.20 and later */
};

struct bytes {
	const uint8_t *at;
	size_t size;
};

struct go_table {
	const struct layout *layout;
	uint64_t text;
	uint32_t quantum; /* Distances between instructions count in this unit. */
	size_t count;
	struct bytes names, units, files, values, functions;
	uint8_t *inlined;
	size_t inlined_size;
	size_t size;
	uint8_t bytes[];
};

/* Returns NONE beyond the end. */
static uint32_t number_at(struct bytes bytes, uint64_t offset)
{
	uint32_t number = NONE;

	if (offset < bytes.size && bytes.size - offset >= sizeof(number))
		memcpy(&number, bytes.at + offset, sizeof(number));
	return number;
}

static uint8_t byte_at(struct bytes bytes, uint64_t offset)
{
	return offset < bytes.size ? bytes.at[offset] : 0;
}

/* An offset that is not the start of a text gives NULL. The table ends with a NUL of our own. */
static const char *text_at(struct bytes texts, uint32_t offset)
{
	return offset < texts.size && (!offset || !texts.at[offset - 1]) ? (const char *)texts.at + offset
									 : NULL;
}

static uint32_t field_of(const struct go_table *table, uint32_t record, uint64_t field)
{
	return number_at(table->functions, record + field);
}

static uint32_t start_of(const struct go_table *table, size_t index)
{
	return number_at(table->functions, index * INDEX_ENTRY_SIZE);
}

size_t go_table_count(const struct go_table *table)
{
	return table->count;
}

struct go_function go_table_function(const struct go_table *table, size_t index)
{
	uint32_t start = start_of(table, index), end = start_of(table, index + 1);
	uint32_t record = number_at(table->functions, index * INDEX_ENTRY_SIZE + sizeof(start));
	const char *name = text_at(table->names, field_of(table, record, RECORD_NAME));

	return (struct go_function){
		.name = name ? name : "",
		.address = table->text + start,
		.size = end - MIN(start, end),
		.record = record,
		.flags = byte_at(table->functions,
				 (uint64_t)record + table->layout->record_size - FLAGS_BEFORE_END),
	};
}

bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *function)
{
	size_t after = PARTITION_POINT(i, table->count, start_of(table, i) <= address - table->text);

	if (!after)
		return false;
	*function = go_table_function(table, after - 1);
	return address - function->address < function->size && *function->name;
}

static uint32_t take_varint(struct bytes bytes, uint64_t *offset)
{
	uint32_t value = 0;

	for (unsigned shift = 0; shift < 32; shift += 7) {
		uint8_t byte = byte_at(bytes, (*offset)++);

		value |= (uint32_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			break;
	}
	return value;
}

/* Each row is a signed change of the value, and the length of the code that has the result. */
static bool find_value(const struct go_lookup *lookup, uint64_t rows, uint64_t address, int32_t *out)
{
	const struct go_table *table = lookup->table;
	uint64_t end = lookup->function.address;
	uint32_t value = NONE;

	for (bool is_first = true; rows && *lookup->budget; is_first = false) {
		uint32_t change = take_varint(table->values, &rows);

		--*lookup->budget;
		if (!change && !is_first)
			break;
		value += change & 1 ? ~(change >> 1) : change >> 1;
		end += (uint64_t)take_varint(table->values, &rows) * table->quantum;
		if (address < end) {
			*out = (int32_t)value;
			return true;
		}
	}
	return false;
}

/* Returns NONE if the rows have no value for the address. */
static uint32_t value_at(const struct go_lookup *lookup, uint32_t rows, uint64_t address)
{
	int32_t value;

	return find_value(lookup, rows, address, &value) && value >= 0 ? (uint32_t)value : NONE;
}

bool go_table_frame_size(const struct go_lookup *lookup, int32_t *size)
{
	return find_value(lookup, field_of(lookup->table, lookup->function.record, RECORD_FRAME_SIZES),
			  lookup->address, size);
}

/* After a record come the offsets of its further tables, and then those of its data. */
static uint32_t inlined_rows_of(const struct go_table *table, uint32_t record)
{
	return field_of(table, record, RECORD_TABLE_COUNT) > TABLE_OF_INLINED_CALLS
		       ? field_of(table, record,
				  table->layout->record_size + TABLE_OF_INLINED_CALLS * sizeof(uint32_t))
		       : 0;
}

static uint32_t inlined_list_of(const struct go_table *table, uint32_t record)
{
	uint64_t size = table->layout->record_size, tables = field_of(table, record, RECORD_TABLE_COUNT);

	return byte_at(table->functions, record + size - DATA_COUNT_BEFORE_END) > DATA_OF_INLINED_CALLS
		       ? field_of(table, record, size + (tables + DATA_OF_INLINED_CALLS) * sizeof(uint32_t))
		       : NONE;
}

static struct go_call call_at(const struct go_lookup *lookup, const char *name, uint64_t address)
{
	const struct go_table *table = lookup->table;
	uint32_t record = lookup->function.record;
	uint64_t file = value_at(lookup, field_of(table, record, RECORD_FILES), address);
	uint32_t line = value_at(lookup, field_of(table, record, RECORD_LINES), address);
	uint64_t entry = (file + field_of(table, record, RECORD_UNIT)) * sizeof(uint32_t);
	const char *source = text_at(table->files, number_at(table->units, entry));

	return (struct go_call){ name, source, source && line != NONE ? line : 0 };
}

/* Sets the name of one entry of a list, and an address that has the position of its call. */
static bool read_inlined(const struct go_table *table, struct bytes lists, uint64_t entry,
			 const struct go_function *function, const char **name, uint64_t *call_site)
{
	uint32_t offset = number_at(lists, entry + table->layout->inlined_call_site);

	*name = text_at(table->names, number_at(lists, entry + table->layout->inlined_name));
	*call_site = function->address + offset;
	return *name && offset < function->size;
}

size_t go_table_calls(const struct go_lookup *lookup, struct go_call *calls, size_t limit)
{
	const struct go_table *table = lookup->table;
	const struct go_function *function = &lookup->function;
	uint64_t list = inlined_list_of(table, function->record), address = lookup->address;
	uint32_t rows = list == NONE ? 0 : inlined_rows_of(table, function->record);
	size_t count = 0;

	for (uint64_t index, call_site; (index = value_at(lookup, rows, address)) != NONE;
	     address = call_site) {
		const char *name;

		/* The line at this address is an inlined function's, so the function itself gets none. */
		if (count + 1 == limit ||
		    !read_inlined(table, (struct bytes){ table->inlined, table->inlined_size },
				  list + index * table->layout->inlined_size, function, &name, &call_site)) {
			calls[count] = (struct go_call){ .name = function->name };
			return count + 1;
		}
		calls[count++] = call_at(lookup, name, address);
	}
	calls[count] = call_at(lookup, function->name, address);
	return count + 1;
}

/* Returns whether lists from all over the program begin with a sound entry, if they count from `base`. */
static bool is_base_of_lists(const struct go_table *table, Elf *elf, uint64_t base)
{
	for (size_t i = 0; i < table->count; i++) {
		struct go_function function = go_table_function(table, i);
		uint32_t list = inlined_list_of(table, function.record);
		struct bytes entry = { .size = table->layout->inlined_size };
		const char *name;
		uint64_t call_site;

		if (list == NONE)
			continue;
		entry.at = go_module_read(elf, base + list, &entry.size);
		if (!entry.at || !read_inlined(table, entry, 0, &function, &name, &call_site))
			return false;
		i += table->count / CHECKED_LISTS;
	}
	return true;
}

static void load_inlined(struct go_table *table, Elf *elf, const struct go_module *module)
{
	size_t word = GO_MODULE_FIRST_DATA_BASE, size = 0;

	for (size_t i = 0; i < table->count; i++) {
		uint32_t list = inlined_list_of(table, go_table_function(table, i).record);

		size = list == NONE ? size : MAX(size, (size_t)list + LARGEST_INLINED_LIST);
	}
	while (word < GO_MODULE_WORDS && !is_base_of_lists(table, elf, module->words[word]))
		word++;

	const uint8_t *lists =
		size && word < GO_MODULE_WORDS ? go_module_read(elf, module->words[word], &size) : NULL;

	if (lists && (table->inlined = malloc(size))) {
		memcpy(table->inlined, lists, size);
		table->inlined_size = size;
	}
}

static bool take_slice(struct go_table *table, const struct go_module *module, size_t word, size_t item_size,
		       struct bytes *slice)
{
	uint64_t offset = module->words[word] - module->words[GO_MODULE_HEADER];

	if (offset > table->size)
		return false;
	/* The linker gives some lengths in bytes where they should count items. */
	*slice = (struct bytes){ table->bytes + offset,
				 MIN(module->words[word + 1] * item_size, table->size - offset) };
	return true;
}

/* Text that the linker has split into several sections fails the last check. */
static bool read_header(struct go_table *table, const struct go_module *module)
{
	struct bytes whole = { table->bytes, table->size };

	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++)
		if (layouts[i].magic == number_at(whole, 0))
			table->layout = &layouts[i];
	table->quantum = byte_at(whole, HEADER_QUANTUM);
	table->count = number_at(whole, HEADER_FUNCTION_COUNT);
	table->text = module->words[GO_MODULE_TEXT];
	return table->layout && table->count + 1 == module->words[GO_MODULE_INDEX + 1] &&
	       take_slice(table, module, GO_MODULE_NAMES, 1, &table->names) &&
	       take_slice(table, module, GO_MODULE_UNITS, sizeof(uint32_t), &table->units) &&
	       take_slice(table, module, GO_MODULE_FILES, 1, &table->files) &&
	       take_slice(table, module, GO_MODULE_VALUES, 1, &table->values) &&
	       take_slice(table, module, GO_MODULE_FUNCTIONS, 1, &table->functions) &&
	       table->count < table->functions.size / INDEX_ENTRY_SIZE &&
	       table->text + start_of(table, 0) == module->words[GO_MODULE_FIRST_PC] &&
	       table->text + start_of(table, table->count) == module->words[GO_MODULE_END_PC];
}

/* The parts of the table follow its header, and the functions come last. */
static struct go_table *load(Elf *elf, const struct go_module *module)
{
	const uint64_t *words = module->words;
	size_t size = words[GO_MODULE_FUNCTIONS] + words[GO_MODULE_FUNCTIONS + 1] - words[GO_MODULE_HEADER];
	const uint8_t *bytes = go_module_read(elf, words[GO_MODULE_HEADER], &size);
	SCOPED(go_table_free) struct go_table *table = bytes ? calloc(1, sizeof(*table) + size + 1) : NULL;

	if (!table)
		return NULL;
	memcpy(table->bytes, bytes, size);
	table->size = size;
	if (!read_header(table, module))
		return NULL;
	load_inlined(table, elf, module);
	return MOVE(table);
}

struct go_table *go_table_load(Elf *elf, bool *is_unreadable)
{
	struct go_module module;
	bool is_go = go_module_is_in(elf);
	struct go_table *table = is_go && go_module_find(elf, &module) ? load(elf, &module) : NULL;

	*is_unreadable = is_go && !table;
	return table;
}

size_t go_table_memory(const struct go_table *table)
{
	return table ? sizeof(*table) + table->size + table->inlined_size : 0;
}

void go_table_free(struct go_table *table)
{
	if (table)
		free(table->inlined);
	free(table);
}
