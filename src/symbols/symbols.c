#include "symbols/symbols.h"

#include <string.h>

#include "base/array.h"
#include "base/macros.h"
#include "base/text.h"
#include "base/units.h"

/* Without a size, an address this far past a symbol is taken to be in other code. */
#define LARGEST_FUNCTION (64 * KIB)
#define LARGEST_NAMES GIB

bool symbols_add(struct symbols *symbols, struct symbol symbol, const char *name, size_t length)
{
	length = MIN(length, SYMBOL_NAME_LIMIT);
	if (symbols->names_size > LARGEST_NAMES ||
	    !ARRAY_RESERVE(symbols->items, symbols->capacity, symbols->count + 1) ||
	    !ARRAY_RESERVE(symbols->names, symbols->names_capacity, symbols->names_size + length + 1))
		return false;
	symbol.name = (uint32_t)symbols->names_size;
	symbols->items[symbols->count++] = symbol;
	memcpy(symbols->names + symbols->names_size, name, length);
	symbols->names_size += length + 1;
	return true;
}

static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	if (a->address != b->address)
		return COMPARE(a->address, b->address);
	return a->rank != b->rank ? COMPARE(a->rank, b->rank) : COMPARE(b->name, a->name);
}

void symbols_sort(struct symbols *symbols)
{
	if (symbols->count)
		qsort(symbols->items, symbols->count, sizeof(*symbols->items), compare_symbols);
}

const struct symbol *symbols_find(const struct symbols *symbols, uint64_t address)
{
	size_t after = PARTITION_POINT(i, symbols->count, symbols->items[i].address <= address);
	const struct symbol *symbol = after ? &symbols->items[after - 1] : NULL;

	return symbol && address - symbol->address < (symbol->size ? symbol->size : LARGEST_FUNCTION) ? symbol
												      : NULL;
}

const char *symbols_find_name(const void *symbols, uint64_t address, uint64_t *start)
{
	const struct symbol *symbol = symbols_find(symbols, address);

	if (!symbol)
		return NULL;
	*start = symbol->address;
	return symbol_name(symbols, symbol);
}

bool symbols_load_kernel(struct symbols *symbols)
{
	SCOPED(fclose) FILE *file = fopen("/proc/kallsyms", "re");
	char line[SYMBOL_NAME_LIMIT], *rest;

	while (file && fgets(line, sizeof(line), file)) {
		uint64_t address = strtoull(line, &rest, 16);
		const char *name = rest + strlen(" t ");

		/* __pfx_ names the padding before a function. */
		if (address && strlen(rest) > strlen(" t ") && strchr("tTwW", rest[1]) &&
		    !text_starts_with(name, "__pfx_") &&
		    !symbols_add(symbols, (struct symbol){ .address = address }, name,
				 strcspn(name, " \t\n")))
			break;
	}
	symbols_sort(symbols);
	return symbols->count > 0;
}

size_t symbols_memory(const struct symbols *symbols)
{
	return symbols->capacity * sizeof(*symbols->items) + symbols->names_capacity;
}

void symbols_release(struct symbols *symbols)
{
	free(symbols->items);
	free(symbols->names);
	*symbols = (struct symbols){ 0 };
}
