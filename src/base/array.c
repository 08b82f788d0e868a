#include "base/array.h"

#include <string.h>

#include "base/macros.h"

void *array_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
	size_t count = MAX(needed, *capacity + *capacity / 2 + 4);
	char *grown = reallocarray(items, count, item_size);

	if (!grown)
		return items;
	memset(grown + *capacity * item_size, 0, (count - *capacity) * item_size);
	*capacity = count;
	return grown;
}
