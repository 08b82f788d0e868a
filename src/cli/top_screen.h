/* The screen of `schedscope top`, and its keys. */
#pragma once

#include "cli/top_terminal.h"
#include "render/top.h"

enum screen_request {
	SCREEN_QUIT = 1,
	SCREEN_SAVE = 2,
	SCREEN_REDRAW = 4
};

struct top_screen {
	struct terminal terminal;
	struct top_view *view;
	size_t selected;
	uint64_t selected_id; /* Once a row has been chosen, the selection moves with it. Otherwise 0. */
	uint64_t open_id;     /* The row that shows its findings, or 0. */
	size_t first_shown;
	bool is_paused;
	char notice[TEXT_LINE_SIZE]; /* It is shown until the next key. */
};

/* Acts on the keys that have been typed, and on a new size. Returns a set of screen_request. */
unsigned top_screen_read_keys(struct top_screen *screen);

void top_screen_draw(struct top_screen *screen);
