#include "stacks/kallsyms.h"

#include <errno.h>
#include <string.h>

#include "base/array.h"
#include "base/macros.h"
#include "base/units.h"

/* Sizes are not listed, so an address far past a symbol is taken to be in code loaded since. */
#define LARGEST_FUNCTION (64 * KIB)

static bool add_symbol(struct kallsyms *kallsyms, uint64_t address, const char *name, size_t length)
{
	if (!ARRAY_RESERVE(kallsyms->symbols, kallsyms->capacity, kallsyms->count + 1) ||
	    !ARRAY_RESERVE(kallsyms->names, kallsyms->names_capacity, kallsyms->names_size + length + 1))
		return false;
	kallsyms->symbols[kallsyms->count++] = (struct kernel_symbol){ address, kallsyms->names_size };
	memcpy(kallsyms->names + kallsyms->names_size, name, length);
	kallsyms->names_size += length + 1;
	return true;
}

/* Of several names for an address, the kernel prints the one that it lists first. That sorts last. */
static int compare_symbols(const void *left, const void *right)
{
	const struct kernel_symbol *a = left, *b = right;

	return a->address != b->address ? COMPARE(a->address, b->address) : COMPARE(b->name, a->name);
}

int kallsyms_load(struct kallsyms *kallsyms, const char *path)
{
	SCOPED(fclose) FILE *file = fopen(path, "re");
	char line[1024], *rest;

	if (!file)
		return -errno;
	while (fgets(line, sizeof(line), file)) {
		uint64_t address = strtoull(line, &rest, 16);
		const char *name = rest + strlen(" t ");

		/* __pfx_ names the padding before a function. */
		if (address && strlen(rest) > strlen(" t ") && strchr("tTwW", rest[1]) &&
		    strncmp(name, "__pfx_", strlen("__pfx_")) != 0 &&
		    !add_symbol(kallsyms, address, name, strcspn(name, " \t\n")))
			return -ENOMEM;
	}
	if (!kallsyms->count)
		return -EPERM;
	qsort(kallsyms->symbols, kallsyms->count, sizeof(*kallsyms->symbols), compare_symbols);
	return 0;
}

const char *kallsyms_find(const struct kallsyms *kallsyms, uint64_t address, uint64_t *offset)
{
	size_t after = 0;

	for (size_t high = kallsyms->count; after < high;) {
		size_t middle = after + (high - after) / 2;

		if (kallsyms->symbols[middle].address <= address)
			after = middle + 1;
		else
			high = middle;
	}
	if (!after)
		return NULL;
	*offset = address - kallsyms->symbols[after - 1].address;
	return *offset < LARGEST_FUNCTION ? kallsyms->names + kallsyms->symbols[after - 1].name : NULL;
}

void kallsyms_release(struct kallsyms *kallsyms)
{
	free(kallsyms->symbols);
	free(kallsyms->names);
}
