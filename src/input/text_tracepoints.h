/* Makes tracepoints of the lines that are not the scheduler's. Text has no formats, so they go by its shape.
 */
#pragma once

#include "input/text_line.h"

/* `event` is from import_event(). */
void text_tracepoint_import(struct import *import, const struct text_line *line, struct event event);
