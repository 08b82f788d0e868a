/* The lines that a recording ends with. */
#pragma once

#include "analysis/delays.h"

/* `path` is the trace's, for the next command to try. It is NULL if there is no file. */
void delays_render_text(FILE *out, const struct delays *delays, const char *path);
