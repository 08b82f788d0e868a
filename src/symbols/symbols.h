/* Names of functions by address: the kernel's or a file's. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	SYMBOL_NAME_LIMIT = 1024
};

struct symbol {
	uint64_t address;
	uint32_t size; /* 0 if unknown. */
	uint32_t name; /* An offset in `names`. */
	uint32_t rank; /* Of several symbols at one address, that with the highest rank names it. */
};

/* A zeroed struct is empty. */
struct symbols {
	struct symbol *items;
	size_t count;
	size_t capacity;
	char *names;
	size_t names_size;
	size_t names_capacity;
};

/* Ignores symbol.name, and returns false when out of memory. Call symbols_sort() before finding any. */
bool symbols_add(struct symbols *symbols, struct symbol symbol, const char *name, size_t length);
void symbols_sort(struct symbols *symbols);

/* Returns the last symbol that starts at or before the address, unless it is known to end before that. */
const struct symbol *symbols_find(const struct symbols *symbols, uint64_t address);

static inline const char *symbol_name(const struct symbols *symbols, const struct symbol *symbol)
{
	return symbols->names + symbol->name;
}

/* Like symbols_find(), but returns the symbol's name and sets its start. `symbols` is a struct symbols. */
const char *symbols_find_name(const void *symbols, uint64_t address, uint64_t *start);

/* Reads /proc/kallsyms. Returns false if it cannot, or if the addresses are hidden. */
bool symbols_load_kernel(struct symbols *symbols);

size_t symbols_memory(const struct symbols *symbols);
void symbols_release(struct symbols *symbols);
