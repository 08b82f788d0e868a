/* A section that a thread of an instrumented program has open. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

struct section {
	struct section *parent;
	uint64_t start;
	uint64_t child_ns;
	uint64_t earlier_ns; /* The call that the section goes on with began this long before it. */
	uint64_t away_ns;    /* The last part of that time was in no section. */
	uint32_t depth;	     /* The outermost section has 1. */
	bool is_partial;     /* The section began before the trace. */
	bool is_reusable;    /* Its allocation has the usual size. */
	uint32_t fired;	     /* A bit for each trigger that the section has fired. */
	uint64_t last_flow;
	uint64_t serial;	     /* Identifies the section across the inputs of a merge. */
	uint32_t holders;	     /* How many inputs of a merge have it open. */
	uint64_t states_at_start[4]; /* The thread's time in each state so far, for the report of sections. */
	char name[];
};

/* Frees a section and all those around it. */
static inline void sections_free(struct section *section)
{
	for (struct section *parent; section; section = parent) {
		parent = section->parent;
		free(section);
	}
}
