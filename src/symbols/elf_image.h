/* What we keep of one dso: its names, its unwind tables, and the addresses that have been looked up. */
#pragma once

#include "base/map.h"
#include "symbols/cfi.h"
#include "symbols/debug_files.h"
#include "symbols/elf_data.h"
#include "symbols/go_table.h"
#include "symbols/source_lines.h"
#include "symbols/x86_code.h"

#define PC_INFOS_BUDGET (16 * MIB)

enum {
	ELF_IMAGE_SEGMENTS = 8,
	STUB_SECTIONS = 4
};

/* All that a frame needs to know about one address. */
struct pc_info {
	struct unwind_row *row; /* NULL without a table. */
	uint64_t function;
	struct source_frame *frames; /* The last is the function itself. There are none without DWARF. */
	uint32_t frame_count;
	struct unwind_row *inferred; /* These three are for elf_image_infer_row(). */
	bool has_inferred;
	bool inferred_at_return;
	bool precedes_symbol; /* Another function begins at the next byte. */
	bool is_stub;
	bool is_entry; /* The kernel starts the program in this code. */
	char name[];   /* Empty if the function has no symbol. */
};

struct elf_image {
	struct build_id build_id;
	struct symbols symbols;
	struct symbols variables;
	struct data_symbol *data_symbols; /* For elf_data_find(). */
	bool has_symtab;
	bool has_dwarf;
	bool was_asked_for;	    /* debuginfod has been asked for its debug file. */
	struct source_lines *lines; /* It can be NULL. */
	struct x86_code code;
	struct cfi cfi;
	struct go_table *go; /* NULL unless it is a Go program whose table can be read. */
	bool is_unreadable_go;
	bool go_is_in_ledger;
	Elf *elf;
	void *bytes; /* Holds an image that came from memory and not from a file. */
	GElf_Phdr segments[ELF_IMAGE_SEGMENTS];
	GElf_Shdr stubs[STUB_SECTIONS];
	uint64_t entry;
	uint64_t base;	     /* The address of the file's first byte. */
	struct map pc_infos; /* By offset in the file. */
	size_t pc_infos_memory;
	struct string_pool texts; /* Those of their frames. */
	uint64_t last_used;
	/* The ledger is told of the rest. */
	bool lacks_lines; /* Some or all of its lines were beyond a limit, or unreadable. */
	bool lines_are_in_ledger;
	uint32_t oversized_tables;
	bool refused_debug_file;
	uint32_t cut_names;
};

/* These return NULL if the image cannot be read. The first can hang, as its file can. The caller keeps fd. */
struct elf_image *elf_image_load(int fd, const struct debug_search *search);
struct elf_image *elf_image_load_vdso(void);

static inline bool elf_image_lacks_debug_file(const struct elf_image *image)
{
	return !image->has_symtab || (!image->has_dwarf && !image->go);
}

/* Takes what it lacks from the image of its debug file, and forgets its pc_infos. */
void elf_image_take_debug_parts(struct elf_image *image, struct elf_image *debug);

/* Turns an offset in the file into the file's own address. Returns false if it is not in code. */
bool elf_image_address_of(const struct elf_image *image, uint64_t offset, uint64_t *address);
bool elf_image_offset_of(const struct elf_image *image, uint64_t address, uint64_t *offset);

/*
 * The result lasts until elf_image_forget_pc_infos(). Returns NULL if the offset is not in code, or when out
 * of memory.
 */
const struct pc_info *elf_image_find_pc_info(struct elf_image *image, uint64_t offset);
void elf_image_forget_pc_infos(struct elf_image *image);

/* Works out a row from the code, for an offset whose pc_info has none. Returns NULL if it cannot. */
const struct unwind_row *elf_image_infer_row(struct elf_image *image, uint64_t offset,
					     bool at_return_address);

static inline size_t elf_image_pc_infos_memory(const struct elf_image *image)
{
	return image->pc_infos_memory + image->texts.bytes;
}

/* This leaves out the source lines, which have a budget of their own. */
size_t elf_image_memory(const struct elf_image *image);

/* Accepts NULL. */
void elf_image_free(void *image);
