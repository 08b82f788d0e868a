/* What we keep of one executable or library: its names, its unwind tables and the addresses looked up. */
#pragma once

#include "base/map.h"
#include "symbols/cfi.h"
#include "symbols/elf_file.h"

enum {
	IMAGE_SEGMENTS = 8,
	STUB_SECTIONS = 4
};

/* All that a frame needs to know about one address. */
struct site {
	struct unwind_row *row; /* NULL without a table. */
	uint64_t function;
	bool is_stub;
	bool is_entry; /* Where the kernel starts the program. */
	char name[];   /* Empty if the function has no symbol. */
};

struct image {
	struct build_id build_id;
	struct symbols symbols;
	struct cfi cfi;
	Elf *elf;
	void *bytes; /* Of an image that came from memory. */
	GElf_Phdr segments[IMAGE_SEGMENTS];
	GElf_Shdr stubs[STUB_SECTIONS];
	uint64_t entry;
	struct map sites; /* By offset in the file. */
	size_t sites_memory;
	uint64_t last_used;
	/* For the ledger. */
	uint32_t oversized_tables;
	bool refused_debug_file;
	uint32_t cut_names;
};

/* Where to look for a separate debug file. A root can be -1. */
struct debug_search {
	int roots[2];
	const char *path; /* Of the image, in those. */
};

/* These return NULL if it cannot be read. The first can hang, as its file can; the caller keeps fd. */
struct image *image_load(int fd, const struct debug_search *search);
struct image *image_load_vdso(void);

/* The site lasts until image_forget_sites(). Returns NULL if the offset is not in code, or out of memory. */
const struct site *image_find_site(struct image *image, uint64_t offset);
void image_forget_sites(struct image *image);

size_t image_memory(const struct image *image);

/* Accepts NULL. */
void image_free(void *image);
