/* A file's call frame information, from .eh_frame and .debug_frame, as rows for the unwinder. */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/unwind.h"

/* A zeroed struct has no rows. */
struct cfi {
	Dwarf_CFI *eh_frame;
	/* .eh_frame_hdr has pairs of a function's start and its entry, relative to index_base. */
	const int32_t *index;
	size_t index_count;
	uint64_t index_base;

	/* libdw would read every debug section of a file, so it gets a small one with only .debug_frame. */
	char *debug_file;
	Elf *debug_elf;
	Dwarf *debug;
	size_t memory;
};

/* Reads all of .eh_frame that lookups will need. `elf` must outlive the cfi, but its descriptor need not. */
void cfi_load_eh_frame(struct cfi *cfi, Elf *elf);

/* Loads .debug_frame, unless the cfi has one already or the file has none. `elf` is not kept. */
void cfi_load_debug_frame(struct cfi *cfi, Elf *elf, int fd);

/* Takes over the .debug_frame of a debug file, unless the cfi has one already. */
void cfi_take_debug_frame(struct cfi *cfi, struct cfi *other);

/* Returns the row at an address, for the caller to free, or NULL. Sets where its function starts. */
struct unwind_row *cfi_find_row(const struct cfi *cfi, uint64_t address, uint64_t *function);

void cfi_release(struct cfi *cfi);
