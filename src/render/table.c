#include "render/table.h"

#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "cli/ui.h"

enum {
	MAX_COLUMNS = 16,
	GUTTER = 2,
	FIRST_WIDE_CHARACTER = 0x1100
};

/* Returns how many bytes fit in `*width` columns, and lowers that to the columns they take. */
static size_t fit(const char *text, size_t *width)
{
	size_t size = 0, used = 0;

	for (uint32_t character; text[size];) {
		size_t length = text_decode_utf8(text + size, &character);
		size_t columns = character >= FIRST_WIDE_CHARACTER ? 2 : 1;

		if (used + columns > *width)
			break;
		used += columns;
		size += MAX(length, 1);
	}
	*width = used;
	return size;
}

static size_t width_of(const char *text)
{
	size_t width = SIZE_MAX;

	fit(text, &width);
	return width;
}

void table_add(struct table *table, const char *format, ...)
{
	char text[TEXT_LINE_SIZE];

	TEXT_FORMAT(text, format);
	if (!ARRAY_RESERVE(table->cells, table->capacity, table->count + 1) ||
	    !(table->cells[table->count++] = strdup(text))) {
		ui_error("out of memory");
		exit(EXIT_FAILURE);
	}
}

void table_add_headings(struct table *table, const char *headings)
{
	for (int length;; headings += length + 1) {
		length = (int)strcspn(headings, ",");
		table_add(table, "%.*s", length, headings);
		if (!headings[length])
			break;
	}
}

/* Cuts from the middle, since an id follows a name and paths differ at their ends. */
static void print_cut(FILE *out, const char *text, size_t width)
{
	size_t head = (width - strlen("..")) / 3;
	const char *tail = text;

	fprintf(out, "%.*s..", (int)fit(text, &head), text);
	while (width_of(tail) > width - strlen("..") - head || (*tail & 0xc0) == 0x80)
		tail++;
	fprintf(out, "%s%*s", tail, (int)(width - strlen("..") - head - width_of(tail)), "");
}

void table_print(struct table *table)
{
	size_t columns = strlen(table->alignment), widths[MAX_COLUMNS] = { 0 },
	       total = GUTTER * (columns - 1);

	for (size_t i = 0; i < table->count; i++)
		widths[i % columns] = MAX(widths[i % columns], width_of(table->cells[i]));
	for (size_t i = 0; i < columns; i++)
		total += widths[i];
	if (total > PAGE_WIDTH)
		widths[table->flexible] -=
			MIN(total - PAGE_WIDTH, widths[table->flexible] - MIN(widths[table->flexible], 8));

	for (size_t i = 0; i < table->count; i++) {
		size_t column = i % columns, width = width_of(table->cells[i]);
		bool last = column == columns - 1, right = table->alignment[column] == 'r';
		int padding = (int)(widths[column] - MIN(width, widths[column]));

		if (width > widths[column])
			print_cut(table->out, table->cells[i], widths[column]);
		else
			fprintf(table->out, "%*s%s%*s", right ? padding : 0, "", table->cells[i],
				right || last ? 0 : padding, "");
		if (last)
			fputc('\n', table->out);
		else if (column + 2 < columns || *table->cells[i + 1])
			fprintf(table->out, "%*s", GUTTER, "");
		free(table->cells[i]);
	}
	free(table->cells);
}

void print_wrapped(const char *format, ...)
{
	char text[TEXT_LINE_SIZE];

	TEXT_FORMAT(text, format);

	size_t indent = MIN(strspn(text, " "), PAGE_WIDTH / 2);
	const char *rest = text + indent;

	do {
		size_t width = PAGE_WIDTH - indent, size = fit(rest, &width);
		const char *space = rest[size] ? memrchr(rest, ' ', size + 1) : NULL;

		if (space)
			size = (size_t)(space - rest);
		printf("%*s%.*s\n", (int)indent, "", (int)size, rest);
		rest += size + (space != NULL);
	} while (*rest);
}

void print_command(const char *format, ...)
{
	char text[TEXT_LINE_SIZE];

	TEXT_FORMAT(text, format);
	puts(text);
}
