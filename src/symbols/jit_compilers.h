/* What is known of particular JIT compilers: how they are asked for names, and how they spell those. */
#pragma once

#include "symbols/address_spaces.h"

struct jit_compiler {
	const char *file;     /* A pattern for the name of a file that its processes have mapped. */
	enum left_out advice; /* This row says how to get a map. */
	bool writes_at_once;  /* Its perf map has each function before that runs. */
	bool is_v8;
};

/* Returns a row for compilers in general if it knows none of the process's files. */
const struct jit_compiler *jit_compiler_of(const struct address_space *space);

struct jit_name {
	char name[SYMBOL_NAME_LIMIT + 32];
	char source[SYMBOL_NAME_LIMIT + 1]; /* Empty if unknown. */
	uint32_t line;			    /* Where the function begins. */
	bool is_interpreted;
};

/* V8's names say how far a function is optimized, and where it is. This takes them apart. */
void jit_name_parse(const struct jit_compiler *compiler, const char *text, struct jit_name *out);
