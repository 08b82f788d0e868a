/* Reads a file of settings or of counters' names, a line at a time. */
#pragma once

#include <schedscope/common.h>

typedef int line_handler(void *context, char *line, struct schedscope_error *err);
typedef void problem_handler(const char *message);

/* Goes on after a bad line. `err` names the first problem; on_problem, unless NULL, is called for each. */
int line_file_read(const char *path, line_handler *handle, void *context, problem_handler *on_problem,
		   struct schedscope_error *err);

/*
 * Reports a problem as line_file_read() does. `first` is the code of the first problem so far, or 0. Returns
 * its new value.
 */
int note_problem(int first, const struct schedscope_error *problem, problem_handler *on_problem,
		 struct schedscope_error *err);
