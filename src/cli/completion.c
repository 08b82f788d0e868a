#include "cli/completion.h"

#include <stdio.h>
#include <string.h>

static void print_words(word_list *words)
{
	for (size_t i = 0; words && words(i); i++)
		puts(words(i));
}

void completion_print(const struct command *command, const char *previous, const char *current)
{
	struct flag_list flags = { 0 };

	flag_list_fill(&flags, command->flags);

	size_t given = strncmp(previous, "--", 2) == 0 ? flag_list_find(&flags, previous + 2) : flags.count;

	if (*current == '-') {
		for (size_t i = 0; i < flags.count; i++)
			printf("--%s\n", flags.items[i]->name);
	} else if (given < flags.count) {
		print_words(flags.items[given]->choices);
	} else if (strcmp(previous, command->name) == 0) {
		print_words(command->first_operands);
	}
}
