/* What the commands that read traces share. */
#pragma once

#include "cli/flags.h"
#include "cli/ui.h"
#include "event/time_window.h"
#include "input/reader.h"

/* Returns options that show a progress line while a long file is read. */
struct reader_options input_flags_with_progress(struct progress *progress);

/* Reads the argument of --from or --to. */
bool input_flags_moment(const struct flags *flags, struct moment *moment);

/* Warns of whatever was wrong with a file but did not stop us. */
void input_flags_warn(const char *path, const struct trace_info *info);

/* Warns if the window begins later than --from asked, at the start of the trace. */
void input_flags_warn_of_window(struct moment from, struct window window, uint64_t start);

/* Prints a line for each thing that a trace with these features cannot tell. */
void input_flags_print_lacks(const char *subject, uint32_t features, void (*print)(const char *format, ...));
