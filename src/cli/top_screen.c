#include "cli/top_screen.h"

#include "render/page.h"

enum {
	FINDINGS_INDENT = 2,
	WRAPPED_INDENT = 22,
	CONTROL_L = 12
};

/* Draws lines from the top of the screen down. Renderers print them into `out` first. */
struct pen {
	const struct curses *curses;
	WINDOW *window;
	size_t width;
	size_t line;
	size_t end; /* Nothing is drawn from this line on. */
	FILE *out;
	char *text;
	size_t size;
};

static void draw_line(struct pen *pen, size_t indent, const char *text, size_t size, attr_t look)
{
	if (pen->line < pen->end) {
		pen->curses->wmove(pen->window, (int)pen->line, 0);
		pen->curses->whline(pen->window, ' ' | look, (int)pen->width);
		pen->curses->wmove(pen->window, (int)pen->line, (int)indent);
		pen->curses->wattrset(pen->window, (int)look);
		pen->curses->waddnstr(pen->window, text, (int)size);
	}
	pen->line++;
}

static void draw_wrapped(struct pen *pen, size_t indent, const char *text)
{
	for (; *text; indent = MIN(WRAPPED_INDENT, pen->width / 4)) {
		size_t width = pen->width - MIN(indent, pen->width), size = page_fit(text, &width);
		size_t blanks = strspn(text, " ");
		const char *space =
			text[size] && size > blanks ? memrchr(text + blanks, ' ', size - blanks + 1) : NULL;

		if (!size)
			return;
		size = space ? (size_t)(space - text) : size;
		draw_line(pen, indent, text, size, A_NORMAL);
		text += size + strspn(text + size, " ");
	}
}

/* Draws what has been printed since the last call. With an indent, long lines wrap; otherwise they are cut.
 */
static void draw_printed(struct pen *pen, size_t indent, attr_t look)
{
	fputc('\0', pen->out);
	if (fflush(pen->out) != 0)
		return;
	for (char *rest = pen->text, *line; (line = strsep(&rest, "\n")) && rest;) {
		size_t width = pen->width;

		if (indent)
			draw_wrapped(pen, indent, line);
		else
			draw_line(pen, 0, line, page_fit(line, &width), look);
	}
	rewind(pen->out);
}

static void draw_row(struct pen *pen, const struct top_screen *screen, size_t index)
{
	const struct top_row *row = screen->view->rows.items[index];

	top_print_row(pen->out, screen->view, row, pen->width);
	draw_printed(pen, 0, index == screen->selected ? A_REVERSE : A_NORMAL);
	if (row->id != screen->open_id)
		return;
	top_print_findings(pen->out, screen->view, row);
	draw_printed(pen, FINDINGS_INDENT, A_NORMAL);
}

static size_t height_of(struct pen *pen, const struct top_screen *screen, size_t index)
{
	size_t line = pen->line, end = pen->end;

	pen->line = pen->end = 0;
	draw_row(pen, screen, index);

	size_t height = pen->line;

	pen->line = line;
	pen->end = end;
	return height;
}

/* Finds the selected row in the present order, and scrolls so that it shows with its findings. */
static void follow_selection(struct pen *pen, struct top_screen *screen)
{
	const struct top_rows *rows = &screen->view->rows;
	size_t room = pen->end - MIN(pen->line, pen->end);

	for (size_t i = 0; i < rows->count; i++)
		if (rows->items[i]->id == screen->selected_id)
			screen->selected = i;
	screen->selected = MIN(screen->selected, rows->count - 1);

	size_t first = screen->selected, used = height_of(pen, screen, first);

	while (first > screen->first_shown && (used += height_of(pen, screen, first - 1)) <= room)
		first--;
	screen->first_shown = first;
}

static void draw_interval(struct pen *pen, struct top_screen *screen)
{
	const struct top_view *view = screen->view;

	top_print_summary(pen->out, view);
	draw_printed(pen, 0, A_NORMAL);
	top_print_heading(pen->out, view, pen->width);
	draw_printed(pen, 0, A_BOLD);
	if (view->rows.count)
		follow_selection(pen, screen);
	for (size_t i = screen->first_shown; i < view->rows.count && pen->line < pen->end; i++)
		draw_row(pen, screen, i);
}

void top_screen_draw(struct top_screen *screen)
{
	struct pen pen = { &screen->terminal.curses, .window = screen->terminal.window };
	size_t height = (size_t)MAX(pen.curses->getmaxy(pen.window), 1);

	pen.width = (size_t)MAX(pen.curses->getmaxx(pen.window), 1);
	pen.end = height - 1;
	if (!(pen.out = open_memstream(&pen.text, &pen.size)))
		return;
	pen.curses->wattrset(pen.window, A_NORMAL);
	pen.curses->werase(pen.window);
	if (screen->view->interval)
		draw_interval(&pen, screen);
	else
		fputs("Recording the first interval.\n", pen.out);
	draw_printed(&pen, 0, A_NORMAL);
	pen.line = pen.end++;
	if (*screen->notice)
		fprintf(pen.out, "%s\n", screen->notice);
	else
		fprintf(pen.out, "Enter: findings  s: sort  g: group  w: save a trace  Space: %s  q: quit\n",
			screen->is_paused ? "go on (PAUSED)" : "pause");
	draw_printed(&pen, 0, A_REVERSE);
	pen.curses->wrefresh(pen.window);
	fclose(pen.out);
	free(pen.text);
}

static void move_selection(struct top_screen *screen, int64_t steps)
{
	const struct top_rows *rows = &screen->view->rows;

	if (!rows->count)
		return;
	screen->selected = (size_t)MIN(MAX((int64_t)screen->selected + steps, 0), (int64_t)rows->count - 1);
	screen->selected_id = rows->items[screen->selected]->id;
}

static void rearrange(struct top_screen *screen, enum grouping grouping, enum top_sort sort)
{
	screen->view->grouping = grouping;
	screen->view->sort = sort;
	screen->selected = screen->selected_id = screen->first_shown = 0;
	top_view_update(screen->view);
}

static void take_move(struct top_screen *screen, int key)
{
	int page = screen->terminal.curses.getmaxy(screen->terminal.window) / 2;
	const struct {
		int key;
		int steps;
	} moves[] = { { KEY_UP, -1 },	       { 'k', -1 },
		      { KEY_DOWN, 1 },	       { 'j', 1 },
		      { KEY_PPAGE, -page },    { KEY_NPAGE, page },
		      { KEY_HOME, INT32_MIN }, { KEY_END, INT32_MAX } };

	for (size_t i = 0; i < ARRAY_SIZE(moves); i++)
		if (moves[i].key == key)
			move_selection(screen, moves[i].steps);
}

static unsigned take_key(struct top_screen *screen, int key)
{
	static const enum grouping next[GROUPING_COUNT] = {
		[BY_PROCESS] = BY_THREAD, [BY_THREAD] = BY_CGROUP, [BY_CGROUP] = BY_PROCESS
	};
	const struct top_view *view = screen->view;

	if (key != KEY_RESIZE)
		*screen->notice = '\0';
	switch (key) {
	case 'q':
		return SCREEN_QUIT;
	case 'w':
		return SCREEN_SAVE;
	case '\n':
	case KEY_ENTER:
		move_selection(screen, 0);
		screen->open_id = screen->open_id == screen->selected_id ? 0 : screen->selected_id;
		break;
	case 's':
		rearrange(screen, view->grouping, (view->sort + 1) % TOP_SORT_COUNT);
		break;
	case 'g':
		rearrange(screen, next[view->grouping], view->sort);
		break;
	case ' ':
		screen->is_paused = !screen->is_paused;
		break;
	case CONTROL_L:
		screen->terminal.curses.clearok(screen->terminal.window, true);
		break;
	default:
		take_move(screen, key);
	}
	return 0;
}

unsigned top_screen_read_keys(struct top_screen *screen)
{
	unsigned requests = 0;

	for (int key; (key = screen->terminal.curses.wgetch(screen->terminal.window)) != ERR;)
		requests |= take_key(screen, key) | SCREEN_REDRAW;
	return requests;
}
