/* The `schedscope open` command that ends a report. */
#pragma once

#include "analysis/report.h"

struct command_text {
	char text[2048];
};

/*
 * Returns the command that shows a thread at that time, or with a tid of 0 the report's worst finding. It is
 * empty if the trace came from standard input, which cannot be read again.
 */
struct command_text open_line_command(const struct report *report, uint64_t time, int32_t tid);

/* These two print the line, unless the command is empty. */
void open_line_print_command(FILE *out, struct command_text command);
void open_line_print(FILE *out, const struct report *report, uint64_t time, int32_t tid);
