#include "cli/help.h"

#include <stdio.h>
#include <string.h>

enum {
	GAP_AFTER_LONG_LABEL = 4
};

struct layout {
	int usual_column;
	int position; /* How much of the present line has been printed. */
};

static void print_label(struct layout *layout, const struct flag *flag)
{
	layout->position += printf("%s", layout->position ? ", " : flag->letter ? "  " : "      ");
	if (flag->letter)
		layout->position += printf("-%c, ", flag->letter);
	layout->position += printf("--%s", flag->name);
	if (flag->value)
		layout->position += printf(" %s", flag->value);
}

static void print_flag(struct layout *layout, const struct flag *flag)
{
	int column = flag->column ? (int)flag->column : layout->usual_column;

	print_label(layout, flag);
	for (const char *line = flag->help; *line; layout->position = 0) {
		int gap = layout->position < column ? column - layout->position : GAP_AFTER_LONG_LABEL;
		int length = (int)strcspn(line, "\n");

		printf("%*s%.*s\n", gap, "", length, line);
		line += line[length] ? length + 1 : length;
	}
}

/* NOLINTNEXTLINE(misc-no-recursion): tables are constants, and nest only a few deep. */
static void print_table(struct layout *layout, const struct flag *table)
{
	for (const struct flag *row = table; row->name || row->text || row->table; row++) {
		if (row->text) {
			fputs(row->text, stdout);
			layout->usual_column = (int)row->column;
		} else if (row->table && !row->is_unlisted) {
			print_table(layout, row->table);
		} else if (row->help) {
			print_flag(layout, row);
		}
	}
}

void help_print(const struct command *command)
{
	if (command->print_preface)
		command->print_preface();
	print_table(&(struct layout){ 0 }, command->flags);
}
