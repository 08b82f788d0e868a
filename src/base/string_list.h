/* A list of strings that it owns. A zeroed struct is empty; otherwise the items end with NULL. */
#pragma once

#include "base/macros.h"

struct string_list {
	char **items;
	size_t count;
	size_t capacity;
};

/* False when out of memory. */
PRINTF_LIKE(2) bool string_list_add(struct string_list *list, const char *format, ...);

void string_list_release(struct string_list *list);
