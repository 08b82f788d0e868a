/* What we keep of one dso: its names, its unwind tables, and the addresses that have been looked up. */
#pragma once

#include "base/map.h"
#include "symbols/cfi.h"
#include "symbols/elf_data.h"
#include "symbols/go_table.h"

enum {
	ELF_IMAGE_SEGMENTS = 8,
	STUB_SECTIONS = 4
};

/* All that a frame needs to know about one address. */
struct pc_info {
	struct unwind_row *row; /* NULL without a table. */
	uint64_t function;
	bool is_stub;
	bool is_entry; /* The kernel starts the program in this code. */
	char name[];   /* Empty if the function has no symbol. */
};

struct elf_image {
	struct build_id build_id;
	struct symbols symbols;
	struct data_symbol *data_symbols; /* For elf_data_find(). */
	struct cfi cfi;
	struct go_table *go; /* NULL unless it is a Go program whose table can be read. */
	bool is_unreadable_go;
	bool go_is_in_ledger;
	Elf *elf;
	void *bytes; /* Holds an image that came from memory and not from a file. */
	GElf_Phdr segments[ELF_IMAGE_SEGMENTS];
	GElf_Shdr stubs[STUB_SECTIONS];
	uint64_t entry;
	struct map pc_infos; /* By offset in the file. */
	size_t pc_infos_memory;
	uint64_t last_used;
	/* The ledger is told of these three. */
	uint32_t oversized_tables;
	bool refused_debug_file;
	uint32_t cut_names;
};

/* Where to look for a separate debug file. A root can be -1. */
struct debug_search {
	int roots[2];
	const char *path; /* The image's path under those roots. */
};

/* These return NULL if the image cannot be read. The first can hang, as its file can. The caller keeps fd. */
struct elf_image *elf_image_load(int fd, const struct debug_search *search);
struct elf_image *elf_image_load_vdso(void);

/* Turns an offset in the file into the file's own address. Returns false if it is not in code. */
bool elf_image_address_of(const struct elf_image *image, uint64_t offset, uint64_t *address);

/*
 * The result lasts until elf_image_forget_pc_infos(). Returns NULL if the offset is not in code, or when out
 * of memory.
 */
const struct pc_info *elf_image_find_pc_info(struct elf_image *image, uint64_t offset);
void elf_image_forget_pc_infos(struct elf_image *image);

size_t elf_image_memory(const struct elf_image *image);

/* Accepts NULL. */
void elf_image_free(void *image);
