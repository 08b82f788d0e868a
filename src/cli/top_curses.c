#include "cli/top_curses.h"

#define CURSES_FUNCTION(function) DYNAMIC_FUNCTION(struct curses, function)

int curses_load(struct curses *curses, struct schedscope_error *err)
{
	static const struct dynamic_function functions[] = { CURSES_FUNCTIONS(CURSES_FUNCTION) };
	static const struct dynamic_library library = {
		"libncursesw.so.6", "libncursesw6", "the screen of 'schedscope top' (a pipe gets plain text)",
		functions, ARRAY_SIZE(functions)
	};

	return dynamic_library_load(&library, curses, err);
}
