/*
 * Decodes a function from its first byte to its last. A probe in the middle of an instruction would corrupt
 * the program, so code that does not decode beyond doubt is refused.
 */
#pragma once

#include "probes/code_file.h"

/* A zeroed struct is empty. */
struct sweep {
	struct instruction *items; /* All but those of the kind INSTRUCTION_OTHER, in their order. */
	size_t count;
	size_t capacity;
};

/* `way_in` is an address in the range that is known to be reached. Returns false if there is any doubt. */
bool sweep_range(struct sweep *sweep, const struct code_file *file, struct code_range range, uint64_t way_in);

static inline void sweep_release(struct sweep *sweep)
{
	free(sweep->items);
}
