/* Which tracepoints a user's patterns choose. <schedscope/capture.h> gives their syntax. */
#pragma once

#include "base/warnings.h"
#include "ftrace/tracefs.h"

#define FILTER_KEYWORD " if "

struct preset {
	const char *name;
	const char *patterns;
};

/* Ends with a NULL name. */
extern const struct preset presets[];

enum selection {
	NOT_SELECTED,
	SELECTED_AMONG_MANY, /* So it is no error if the kernel refuses this one. */
	SELECTED_BY_NAME,
};

/* Whether the scheduler's own handlers record that "group/name". */
bool choice_is_built_in(const char *path);

/*
 * Fills in, for each of the kernel's events, whether the patterns of one entry choose it. Returns the
 * entry's filter through `filter`, or NULL. Exclusions are left to choice_exclude().
 */
int choice_select(const struct tracefs *tracefs, const char *entry, enum selection *selections,
		  const char **filter, struct warnings *warnings, struct schedscope_error *err);

/* Likewise for the entry's exclusions. */
int choice_exclude(const struct tracefs *tracefs, const char *entry, enum selection *selections,
		   struct warnings *warnings, struct schedscope_error *err);
