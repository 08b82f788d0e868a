/* Finds the tracepoints that a user's patterns select. <schedscope/capture.h> gives their syntax. */
#pragma once

#include "base/warnings.h"
#include "ftrace/tracefs.h"

#define FILTER_KEYWORD " if "

struct preset {
	const char *name;
	const char *patterns;
};

/* The list ends with a NULL name. */
extern const struct preset presets[];

enum selection {
	NOT_SELECTED,
	SELECTED_AMONG_MANY, /* It is no error if the kernel refuses such an event. */
	SELECTED_BY_NAME,
};

/* Returns whether the scheduler's own handlers record that "group/name". */
bool choice_is_built_in(const char *path);

/*
 * Fills in, for each of the kernel's events, whether the patterns of one entry select it. Sets *filter to the
 * entry's filter, or to NULL. Exclusions are left to choice_exclude().
 */
int choice_select(const struct tracefs *tracefs, const char *entry, enum selection *selections,
		  const char **filter, struct warnings *warnings, struct schedscope_error *err);

/* Adds to `selections` the events that the entry excludes. */
int choice_exclude(const struct tracefs *tracefs, const char *entry, enum selection *selections,
		   struct warnings *warnings, struct schedscope_error *err);
