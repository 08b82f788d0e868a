#include "cli/flag_table.h"

#include <assert.h>
#include <string.h>

#include "base/text.h"

/* NOLINTNEXTLINE(misc-no-recursion): tables are constants, and nest only a few deep. */
void flag_list_fill(struct flag_list *list, const struct flag *table)
{
	for (const struct flag *row = table; row->name || row->text || row->table; row++) {
		if (row->table) {
			flag_list_fill(list, row->table);
		} else if (row->name) {
			assert(list->count < FLAG_LIMIT);
			list->items[list->count++] = row;
		}
	}
}

size_t flag_list_find(const struct flag_list *list, const char *name)
{
	size_t index = 0;

	while (index < list->count && strcmp(list->items[index]->name, name) != 0)
		index++;
	return index;
}

const char *flag_list_suggest(const struct flag_list *list, const char *name)
{
	struct suggestion suggestion = { .word = name };

	for (size_t i = 0; i < list->count; i++)
		suggestion_consider(&suggestion, list->items[i]->name);
	return suggestion.best;
}
