/* A file's data symbols: the few that runtimes ask for in data_symbol_rows.inc, and those that name locks. */
#pragma once

#include "symbols/elf_file.h"

struct data_symbol {
	struct data_symbol *next;
	const char *name;
	uint64_t address; /* In the file's own addresses. That of a thread-local symbol is an offset. */
	uint64_t size;
	/* These are its first bytes as the file has them: pointers are not relocated, and .bss has none. */
	size_t byte_count;
	uint8_t bytes[];
};

/*
 * Adds the wanted symbols that ".symtab" or ".dynsym" of `elf` defines, unless the list has them. `contents`
 * gives their bytes, since a debug file has none.
 */
void elf_data_add_symbols(struct data_symbol **list, Elf *elf, const char *table, Elf *contents);

/* Adds the variables of that table that can hold a lock. Call symbols_sort() afterwards. */
void elf_data_add_variables(struct symbols *variables, Elf *elf, const char *table);

const struct data_symbol *elf_data_find(const struct data_symbol *list, const char *name);

void elf_data_free(struct data_symbol *list);
