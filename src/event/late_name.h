/*
 * A JIT compiler may write its names long after its code has run. A frame that waits for one has a ticket,
 * and a late name says what the frames with that ticket were.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define JIT_FILE "[jit]"

struct late_name {
	uint64_t from; /* It holds from then until the ticket's next name; 0 for the first. */
	uint32_t ticket;
	uint32_t line;
	bool is_only; /* The ticket has no other name. */
	char *source; /* It is empty if unknown, and lies in the same allocation. */
	char name[];
};

/* Copies `header` and the texts. free() releases it. Returns NULL when out of memory. */
struct late_name *late_name_new(const struct late_name *header, const char *name, const char *source);
