/* Reads the text of tracefs, 'trace-cmd report', 'perf script' and systrace. */
#pragma once

#include "input/import.h"

extern const struct import_format ftrace_text_format;

/* Looks for a scheduler event in the first part of a text. */
bool ftrace_text_has_event(struct input *input);
