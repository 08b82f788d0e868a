/* Takes over the terminal with ncurses, and gives it back however the process ends. */
#pragma once

#include "cli/top_curses.h"

/* Start with only `curses` filled in. A zeroed struct can be closed. */
struct terminal {
	struct curses curses;
	SCREEN *screen;
	WINDOW *window;
};

/* Handlers for the signals that end the program in order must be in place. */
int terminal_open(struct terminal *terminal, struct schedscope_error *err);

void terminal_close(struct terminal *terminal);
