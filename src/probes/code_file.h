/* A program or library that is to be probed: its functions and its code. Any call can hang, as the file can.
 */
#pragma once

#include "probes/instructions.h"
#include "symbols/elf_image.h"

/* A zeroed struct can be closed. */
struct code_file {
	const char *path;
	int fd; /* The caller keeps it open. */
	Elf *elf;
	struct elf_image *image;
	struct symbols functions; /* The rank of each is its enum function_kind. */
	struct instruction_decoder *decoder;
};

enum function_kind {
	FUNCTION_PLAIN,
	FUNCTION_GO,
	FUNCTION_CLONE,	  /* The compiler has changed its arguments. */
	FUNCTION_INDIRECT /* The symbol is that of code which chooses the real function. */
};

struct code_range {
	uint64_t start;
	uint64_t end;
};

static inline bool code_range_has(struct code_range range, uint64_t address)
{
	return address >= range.start && address < range.end;
}

/* `root` is where the file's debug file is looked for, besides our own root. */
int code_file_open(struct code_file *file, int fd, int root, const char *path, struct schedscope_error *err);

/* Returns the function or the part of one that has the address. It is empty if that is unknown, or a stub. */
struct code_range code_file_range_at(const struct code_file *file, uint64_t address);

/* Returns where the file holds the address, or 0 if it does not. */
uint64_t code_file_offset_of(const struct code_file *file, uint64_t address);

/* Returns the bytes for the caller to free, or NULL if they cannot be read. */
uint8_t *code_file_read(const struct code_file *file, struct code_range range);

/* Says where the caller's stack pointer is kept: that register plus the offset. False if it is unknown. */
bool code_file_frame_at(const struct code_file *file, uint64_t address, int *word, int32_t *offset);

void code_file_close(struct code_file *file);
