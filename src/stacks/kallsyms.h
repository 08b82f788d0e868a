/* The names of the running kernel's functions, modules included. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct kernel_symbol {
	uint64_t address;
	size_t name; /* An offset in `names`. */
};

/* A zeroed struct has no symbols. */
struct kallsyms {
	struct kernel_symbol *symbols; /* In order of address. */
	size_t count;
	size_t capacity;
	char *names;
	size_t names_size;
	size_t names_capacity;
};

/* Reads a file like /proc/kallsyms. Returns 0, -EPERM if its addresses are hidden, or another error. */
int kallsyms_load(struct kallsyms *kallsyms, const char *path);

/* Returns the function that holds the address and sets its offset there; NULL if there is none. */
const char *kallsyms_find(const struct kallsyms *kallsyms, uint64_t address, uint64_t *offset);

void kallsyms_release(struct kallsyms *kallsyms);
