/* Names and creates a logger's file, so that no program of a process tree replaces that of another. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include <schedscope/common.h>

/* A run is all the processes and programs that have inherited one setting of the environment. */
struct log_run {
	char id[48];	/* It is empty if /proc cannot be read. */
	uint64_t start; /* When the run began, by the wall clock. */
};

struct log_naming {
	bool is_child;	      /* A forked child's file always has the pid in its name. */
	bool keeps_run_files; /* A file of the same run does not become FILE.old. */
	struct log_run run;
};

struct log_run log_run_find(void);

/*
 * Creates STEM, or else STEM-PID, STEM-PID-2 and so on, with the extension. Returns a descriptor, and the
 * name in `path`.
 */
int log_file_create(const char *stem, const char *extension, const struct log_naming *naming,
		    char path[PATH_MAX], struct schedscope_error *err);
