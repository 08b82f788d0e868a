/* What the commands that read traces share. */
#pragma once

#include "cli/flags.h"
#include "cli/ui.h"
#include "input/reader.h"
#include "event/time_window.h"

/* Returns options that show a progress line while a long file is read. */
struct reader_options reading_with_progress(struct progress *progress);

/* Reads the argument of --from or --to. */
bool reading_moment(const struct flags *flags, struct moment *moment);

/* Warns of whatever was wrong with a file but did not stop us. */
void reading_warn(const char *path, const struct trace_facts *facts);

/* Warns if the window begins later than --from asked, at the start of the trace. */
void reading_warn_of_window(struct moment from, struct window window, uint64_t start);

/* Prints a line for each thing that a trace with these features cannot tell. */
void reading_print_lacks(const char *subject, uint32_t features, void (*print)(const char *format, ...));
