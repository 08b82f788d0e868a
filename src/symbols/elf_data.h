/* The few data symbols of a file that runtimes ask for. Each has a row in data_symbol_rows.inc. */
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

const struct data_symbol *elf_data_find(const struct data_symbol *list, const char *name);

void elf_data_free(struct data_symbol *list);
