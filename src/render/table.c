#include "render/table.h"

#include "base/array.h"
#include "base/text.h"
#include "base/units.h"

enum {
	MAX_COLUMNS = 16,
	GUTTER = 2,
	NARROWEST_CUT = 8
};

void table_add(struct table *table, const char *format, ...)
{
	char text[TEXT_LINE_SIZE];

	TEXT_FORMAT(text, format);

	char *cell = ARRAY_RESERVE(table->cells, table->capacity, table->count + 1) ? strdup(text) : NULL;

	if (cell)
		table->cells[table->count++] = cell;
	else
		table->model->out_of_memory = true;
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

void table_add_count(struct table *table, uint64_t count)
{
	table_add(table, "%s", units_count(count).text);
}

void table_add_duration(struct table *table, uint64_t ns)
{
	table_add(table, "%s", units_duration(ns).text);
}

static size_t width_of(const char *text)
{
	size_t width = SIZE_MAX;

	page_fit(text, &width);
	return width;
}

/* The cut is in the middle, since an id follows a name and paths differ at their ends. */
static void print_cut(FILE *out, const char *text, size_t width)
{
	size_t head = (width - strlen("..")) / 3;
	const char *tail = text;

	fprintf(out, "%.*s..", (int)page_fit(text, &head), text);
	while (width_of(tail) > width - strlen("..") - head || (*tail & 0xc0) == 0x80)
		tail++;
	fprintf(out, "%s%*s", tail, (int)(width - strlen("..") - head - width_of(tail)), "");
}

static void measure(const struct table *table, size_t columns, size_t *widths)
{
	const char *marked = strchr(table->columns, 'L');
	size_t *flexible = &widths[marked ? marked - table->columns : 0], total = GUTTER * (columns - 1);

	for (size_t i = 0; i < table->count; i++)
		widths[i % columns] = MAX(widths[i % columns], width_of(table->cells[i]));
	for (size_t i = 0; i < columns; i++)
		total += widths[i];
	if (total > PAGE_WIDTH)
		*flexible -= MIN(total - PAGE_WIDTH, *flexible - MIN(*flexible, NARROWEST_CUT));
}

static void print_cells(FILE *out, const struct table *table)
{
	size_t columns = strlen(table->columns), widths[MAX_COLUMNS] = { 0 };

	measure(table, columns, widths);
	for (size_t i = 0; i < table->count; i++) {
		size_t column = i % columns, width = width_of(table->cells[i]);
		bool last = column == columns - 1, right = table->columns[column] == 'r';
		int padding = (int)(widths[column] - MIN(width, widths[column]));

		if (width > widths[column])
			print_cut(out, table->cells[i], widths[column]);
		else
			fprintf(out, "%*s%s%*s", right ? padding : 0, "", table->cells[i],
				right || last ? 0 : padding, "");
		if (last)
			fputc('\n', out);
		else if (column + 2 < columns || *table->cells[i + 1])
			fprintf(out, "%*s", GUTTER, "");
	}
}

void table_print(FILE *out, struct table *table)
{
	if (!table->model->out_of_memory)
		print_cells(out, table);
	for (size_t i = 0; i < table->count; i++)
		free(table->cells[i]);
	free(table->cells);
}
