/* Names and creates a logger's file, so that no program of a process tree replaces that of another. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include <schedscope/common.h>

/* The processes that one setting of the environment has reached, and each program that they run. */
struct log_run {
	char id[48];	/* Empty if /proc does not say. */
	uint64_t start; /* By the wall clock. */
};

struct log_naming {
	bool is_child;	    /* Its names always have its pid. */
	bool keeps_the_run; /* A file of the same run is left alone, and does not become FILE.old. */
	struct log_run run;
};

struct log_run log_run_find(void);

/* Takes the name without and with its extension. Returns a descriptor, and the name that it got. */
int log_file_create(const char *stem, const char *extension, const struct log_naming *naming,
		    char path[PATH_MAX], struct schedscope_error *err);
