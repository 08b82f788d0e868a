/* The commands. Each is a table of flags and a function that returns the exit status. */
#pragma once

#include "cli/flag_table.h"

#define DEFAULT_TRACE_PATH "trace.pftrace"
#define TRACE_OUTPUT_HELP                                                                                    \
	"where to write, or - for stdout (" DEFAULT_TRACE_PATH "); an existing file\nbecomes FILE.old"

extern const struct command record_command, report_command, export_command, daemon_command, snapshot_command,
	status_command, list_command, doctor_command;
extern const struct command open_command, top_command;

/* Gets the arguments from the command's name on. */
typedef int command_main(int argc, char **argv);

command_main record_main, report_main, export_main, daemon_main, snapshot_main, status_main, list_main,
	doctor_main;
command_main open_main, top_main;
