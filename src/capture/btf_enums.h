/* The values of the kernel's enumerators, from its BTF. Some print formats use them without defining them. */
#pragma once

#include "base/string_pool.h"

/* A zeroed struct is ready; it loads when first asked. */
struct btf_enums {
	bool loaded;
	struct string_pool names;
	uint64_t *values; /* By pool id. */
	size_t capacity;
};

/*
 * This is a format_parser's find_enumerator. It returns false if the name is unknown, or BTF cannot be read.
 */
bool btf_enums_find(void *enums, const char *name, uint64_t *value);

void btf_enums_release(struct btf_enums *enums);
