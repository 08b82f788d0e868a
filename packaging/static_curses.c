/* The static program can load no library, so it has ncurses linked in. */
#include "cli/top_curses.h"

#define LINKED(function) function,

int curses_load(struct curses *curses, struct schedscope_error *err)
{
	*curses = (struct curses){ CURSES_FUNCTIONS(LINKED) };
	return 0;
}
