/* Reads ELF files that may be hostile. They are read and never mapped, since a mapped file can shrink. */
#pragma once

#include <gelf.h>

#include "base/macros.h"
#include "base/units.h"
#include "symbols/symbols.h"

#define LARGEST_SECTION (256 * MIB)

enum {
	BUILD_ID_LIMIT = 20,
	RANK_HAS_SIZE =
		100 /* A symbol of a lower rank had no size, and has been given the most that it can have. */
};

/* The text is in hex, and empty if the file has no build id. */
struct build_id {
	char text[2 * BUILD_ID_LIMIT + 1];
};

DEFINE_SCOPED(Elf, elf_end)

/* Returns NULL unless it is a 64-bit ELF file. The caller keeps fd open while it reads. */
Elf *elf_file_open(int fd);

/* Likewise, for bytes that the caller keeps. */
Elf *elf_file_open_bytes(char *bytes, size_t size);

/* Returns NULL if no section of that name has contents. */
Elf_Scn *elf_file_section(Elf *elf, const char *name, GElf_Shdr *header);

/* Returns SHN_UNDEF if there is none. The section need have no contents. */
size_t elf_file_section_index(Elf *elf, const char *name);

/* Returns a section's data, inflated if need be, or NULL if it is empty, broken or too large. */
Elf_Data *elf_file_data(Elf_Scn *section);

/* These two are for sections that may be compressed. They read `fd` themselves, so libelf keeps no copy. */
uint64_t elf_file_inflated_size(Elf *elf, int fd, const char *name);
bool elf_file_inflate(Elf *elf, int fd, const char *name, uint8_t *bytes, uint64_t size);

/* Returns the size of the ELF file in .gnu_debugdata, or 0. The caller frees *bytes in either case. */
size_t elf_file_unpack_mini(Elf *elf, char **bytes);

/* Counts the symbol and unwind tables that are too large to be read. */
uint32_t elf_file_count_oversized(Elf *elf);

/* Finds the next segment of that type. Start with *index at 0. */
bool elf_file_next_segment(Elf *elf, uint32_t type, size_t *index, GElf_Phdr *segment);

struct build_id build_id_from(const uint8_t *bytes, size_t size);
struct build_id elf_file_build_id(Elf *elf);

/* A cursor over ".symtab" or ".dynsym". `data` is NULL if the file lacks that table. */
struct symbol_table {
	Elf_Data *data;
	const Elf_Data *names;
	int next;
};

struct symbol_table elf_file_symbol_table(Elf *elf, const char *table);

/* Returns the name of the next symbol that the file defines, or NULL at the end. */
const char *elf_file_next_symbol(struct symbol_table *table, GElf_Sym *symbol);

/* Adds the functions of ".symtab" or ".dynsym". Returns whether it has that table. */
bool elf_file_add_symbols(Elf *elf, const char *table, struct symbols *symbols);

/* Sorts them, and drops those with no size that lie inside a function. */
void elf_file_sort_symbols(struct symbols *symbols);

/* Returns the plain name of a C++ or Rust function, for the caller to free; NULL for any other. */
char *symbol_demangle(const char *name);
