/*
 * A Go program's table of functions, .gopclntab, which stripping leaves in place. Addresses are the file's
 * own, as in a symbol table. Go 1.18 and later are read.
 */
#pragma once

#include "symbols/elf_file.h"

struct go_table;

enum go_function_flag {
	GO_TOP_FRAME = 1, /* It is the outermost frame of its stack. */
	GO_WRITES_SP = 2  /* It moves the stack pointer in a way that the table does not describe. */
};

/* A function written in assembly can have a wrapper of the same name. */
struct go_function {
	const char *name; /* It lasts as long as the table, and is empty if that is damaged. */
	uint64_t address;
	uint64_t size; /* This includes the padding up to the next function. */
	uint32_t record;
	uint8_t flags;
};

/* One function that is running at an address. The texts last as long as the table. */
struct go_call {
	const char *name;
	const char *source; /* NULL if unknown. */
	uint32_t line;
};

/*
 * Returns NULL unless the file is a Go program whose table we can read. If it is one all the same, sets
 * *is_unreadable. `elf` is not kept.
 */
struct go_table *go_table_load(Elf *elf, bool *is_unreadable);

/* The functions are in the order of their addresses. */
size_t go_table_count(const struct go_table *table);
struct go_function go_table_function(const struct go_table *table, size_t index);

/* Returns false if no Go function has the address. */
bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *function);

/* A lookup takes each row that it decodes from `budget`, and fails once that is used up. */
struct go_lookup {
	const struct go_table *table;
	struct go_function function;
	uint64_t address;
	size_t *budget;
};

/* Sets how far the function has lowered the stack pointer at the address. Returns false if that is unknown.
 */
bool go_table_frame_size(const struct go_lookup *lookup, int32_t *size);

/* Lists the inlined calls at the address, innermost first, and then the function. Returns 1 to `limit`. */
size_t go_table_calls(const struct go_lookup *lookup, struct go_call *calls, size_t limit);

/* These accept NULL. */
size_t go_table_memory(const struct go_table *table);
void go_table_free(struct go_table *table);

DEFINE_SCOPED(struct go_table, go_table_free)
