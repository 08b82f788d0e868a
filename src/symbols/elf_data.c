#include "symbols/elf_data.h"

#include <string.h>

enum {
	MOST_VARIABLES = 1 << 15,
	LONGEST_VARIABLE = 256
};

static const struct wanted {
	const char *name;
	size_t byte_count;
} wanted[] = {
#define DATA_SYMBOL(name, byte_count) { name, byte_count },
#include "symbols/data_symbol_rows.inc"
#undef DATA_SYMBOL
};

static const struct wanted *find_wanted(const char *name)
{
	for (const struct wanted *row = wanted; row < wanted + ARRAY_SIZE(wanted); row++)
		if (*row->name == *name && strcmp(row->name, name) == 0)
			return row;
	return NULL;
}

static size_t read_bytes(Elf *elf, uint64_t address, size_t count, uint8_t *bytes)
{
	GElf_Phdr segment;

	for (size_t i = 0; count && elf_file_next_segment(elf, PT_LOAD, &i, &segment);) {
		uint64_t inside = address - segment.p_vaddr;

		if (inside >= segment.p_filesz)
			continue;

		const Elf_Data *data =
			elf_getdata_rawchunk(elf, (int64_t)(segment.p_offset + inside),
					     MIN(count, segment.p_filesz - inside), ELF_T_BYTE);

		if (!data || !data->d_buf || data->d_size > count)
			return 0;
		memcpy(bytes, data->d_buf, data->d_size);
		return data->d_size;
	}
	return 0;
}

void elf_data_add_symbols(struct data_symbol **list, Elf *elf, const char *table, Elf *contents)
{
	struct symbol_table symbols = elf_file_symbol_table(elf, table);
	GElf_Sym in;

	for (const char *name; (name = elf_file_next_symbol(&symbols, &in));) {
		int type = GELF_ST_TYPE(in.st_info);
		const struct wanted *row = type == STT_OBJECT || type == STT_TLS ? find_wanted(name) : NULL;
		struct data_symbol *symbol = row && !elf_data_find(*list, name)
						     ? calloc(1, sizeof(*symbol) + row->byte_count)
						     : NULL;

		if (!symbol)
			continue;
		*symbol = (struct data_symbol){ *list, row->name, in.st_value, in.st_size, 0 };
		if (type == STT_OBJECT)
			symbol->byte_count = read_bytes(contents, in.st_value,
							MIN(row->byte_count, in.st_size), symbol->bytes);
		*list = symbol;
	}
}

void elf_data_add_variables(struct symbols *variables, Elf *elf, const char *table)
{
	struct symbol_table symbols = elf_file_symbol_table(elf, table);
	/* The other writable sections hold constants that only the loader writes, such as vtables. */
	size_t data = elf_file_section_index(elf, ".data"), bss = elf_file_section_index(elf, ".bss");
	GElf_Sym in;

	for (const char *name;
	     variables->count < MOST_VARIABLES && (name = elf_file_next_symbol(&symbols, &in));)
		if (GELF_ST_TYPE(in.st_info) == STT_OBJECT && in.st_size >= sizeof(uint32_t) &&
		    in.st_size <= UINT32_MAX && (in.st_shndx == data || in.st_shndx == bss))
			symbols_add(variables,
				    (struct symbol){ .address = in.st_value, .size = (uint32_t)in.st_size },
				    name, strnlen(name, LONGEST_VARIABLE));
}

const struct data_symbol *elf_data_find(const struct data_symbol *list, const char *name)
{
	while (list && strcmp(list->name, name) != 0)
		list = list->next;
	return list;
}

void elf_data_free(struct data_symbol *list)
{
	for (struct data_symbol *next; list; list = next) {
		next = list->next;
		free(list);
	}
}
