/* Finds the names that are most like one that does not exist. */
#pragma once

#include "base/text.h"

enum {
	NEAREST_COUNT = 4
};

/* Start with only typo.word set. The names must outlive the struct. */
struct nearest {
	struct suggestion typo;
	const char *containing[NEAREST_COUNT]; /* The shortest come first. */
};

struct nearest_text {
	char text[200];
};

void nearest_consider(struct nearest *nearest, const char *name);

/* Returns "; the nearest are A, B", or nothing. */
struct nearest_text nearest_text(const struct nearest *nearest);
