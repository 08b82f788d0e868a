/* Which function one process's JIT compiler had at each address, and since when. */
#pragma once

#include "symbols/symbols.h"

/* The code was made between these times. They are equal if the compiler said when. */
struct jit_time {
	uint64_t earliest;
	uint64_t latest;
};

struct jit_function {
	uint64_t start;
	uint64_t reach; /* No function that sorts before it ends later. */
	struct jit_time made;
	uint32_t size;
	uint32_t number; /* Counts up from 1 in the order of addition. */
	char *name;
};

/* A zeroed struct is empty. */
struct jit_code {
	struct jit_function *functions;
	size_t count;
	size_t capacity;
	size_t sorted; /* The first so many are in the order of their addresses. */
	uint32_t added;
	uint64_t newest;      /* When the last function was made, at the latest. */
	uint64_t needed_from; /* A function that was replaced before this time may be forgotten. */
	size_t memory;
	size_t compacted_memory;
	size_t cut_names;
	bool is_full; /* The functions in use did not fit, so it is empty for good. */
};

enum {
	JIT_HISTORY_LIMIT = 32
};

/* The functions that have had one address, oldest first. They last until the code is next used. */
struct jit_history {
	const struct jit_function *items[JIT_HISTORY_LIMIT];
	size_t count;
	bool is_cut; /* There were older ones. */
};

void jit_code_add(struct jit_code *code, uint64_t start, uint64_t size, struct jit_time made,
		  const char *name, size_t length);

void jit_code_find(struct jit_code *code, uint64_t address, struct jit_history *history);

/* Returns the function that was there at that time, or NULL. Sets *is_unsure if it was one of several. */
const struct jit_function *jit_history_at(const struct jit_history *history, uint64_t time, bool *is_unsure);

void jit_code_release(struct jit_code *code);
