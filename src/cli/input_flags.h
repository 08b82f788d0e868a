/* What the commands that read traces share. */
#pragma once

#include "cli/flag_values.h"
#include "cli/ui.h"
#include "export/report_request.h"

/* The inputs and the threads that a command line has chosen. A zeroed struct is empty. */
struct input_choices {
	struct string_list paths;
	struct id_list tids;
	struct id_list pids;
	struct string_list comms;
	struct string_list cgroups;
};

/* The request then refers to the choices. */
void input_flags_fill_request(const struct input_choices *choices, struct report_request *request);

void input_flags_release(struct input_choices *choices);

/* Returns feedback that prints messages, and shows a progress line while a long file is read. */
struct feedback input_flags_feedback(struct progress *progress);

/* For the rows of --from and --to. */
#define AS_MOMENT(member) TO_MEMBER(input_flags_read_moment, struct moment, member)
#define MOMENT_HELP "1.5s from the start, 10:39:55.2,\n2026-03-01T10:39:55Z, Unix time, or '10m ago'"

flag_parser input_flags_read_moment;

/* Its target is a struct report_request. */
flag_parser input_flags_read_machine;

/* Returns an exit status. */
int input_flags_check_times(struct moment from, struct moment to, struct moment at);

/* Returns the operands, or the default trace if there are none. The list ends with NULL. */
const char *const *input_flags_paths(const struct string_list *operands);

/* Inputs that overlap are open together, and a program can have thousands of workers. */
void input_flags_allow_many_files(void);
