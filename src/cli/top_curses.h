/* The functions of ncurses that `top` uses. Only that command loads the library. */
#pragma once

#define NCURSES_NOMACROS
#include <curses.h>

#include "base/dynamic_library.h"

#define CURSES_FUNCTIONS(X)                                                                                  \
	X(newterm)                                                                                           \
	X(delscreen)                                                                                         \
	X(endwin)                                                                                            \
	X(newwin)                                                                                            \
	X(cbreak)                                                                                            \
	X(noecho)                                                                                            \
	X(curs_set)                                                                                          \
	X(set_escdelay)                                                                                      \
	X(keypad)                                                                                            \
	X(nodelay)                                                                                           \
	X(wgetch)                                                                                            \
	X(getmaxx)                                                                                           \
	X(getmaxy) X(werase) X(wmove) X(wattrset) X(waddnstr) X(whline) X(wrefresh) X(clearok) X(tigetstr)

struct curses {
	CURSES_FUNCTIONS(DYNAMIC_MEMBER)
};

int curses_load(struct curses *curses, struct schedscope_error *err);
