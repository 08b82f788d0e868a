/* A file's call frame information, from .eh_frame and .debug_frame, as rows for the unwinder. */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/unwind.h"

/* A zeroed struct has none. */
struct cfi {
	Dwarf_CFI *eh_frame;
	const int32_t
		*index; /* .eh_frame_hdr's pairs of a function's start and its entry, from index_base. */
	size_t index_count;
	uint64_t index_base;

	/* libdw would read every debug section of a file, so it gets a small one with only .debug_frame. */
	char *debug_file;
	Elf *debug_elf;
	Dwarf *debug;
	size_t memory;
};

/* Reads all that it will need. `elf` must outlive it, but its descriptor need not. */
void cfi_load_eh_frame(struct cfi *cfi, Elf *elf);

/* Does nothing if it has one already, or the file has none. `elf` is not kept. */
void cfi_load_debug_frame(struct cfi *cfi, Elf *elf);

/* Returns the row at an address, for the caller to free, and sets where its function starts. NULL: none. */
struct unwind_row *cfi_find_row(const struct cfi *cfi, uint64_t address, uint64_t *function);

void cfi_release(struct cfi *cfi);
