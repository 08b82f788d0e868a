#include "base/string_list.h"

#include <stdarg.h>

#include "base/array.h"

bool string_list_add(struct string_list *list, const char *format, ...)
{
	char *text;
	va_list args;

	if (!ARRAY_RESERVE(list->items, list->capacity, list->count + 2))
		return false;
	va_start(args, format);

	int length = vasprintf(&text, format, args);

	va_end(args);
	if (length >= 0)
		list->items[list->count++] = text;
	return length >= 0;
}

void string_list_release(struct string_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->items[i]);
	free(list->items);
}
