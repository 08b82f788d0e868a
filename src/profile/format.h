/* What an export format is, and the job that its functions share. */
#pragma once

#include <stdio.h>

#include <schedscope/common.h>

#include "base/macros.h"
#include "event/stack.h"
#include "event/time_window.h"
#include "profile/profile.h"
#include "profile/scope.h"

struct overlap_counts;

struct export_job {
	int fd;
	FILE *text; /* A stream to the same file. */
	struct window window;
	uint64_t start;		    /* Of the timeline. */
	enum stack_kind stack_kind; /* What a profile sums, unless it sums sections. */
	bool of_sections;	    /* The profile sums sections in place of stacks. */
	enum profile_lines lines;
	struct scope scope; /* Only its filters and its model are set. */
	/* If set, it returns how much of a stack's `ns` a profile keeps. */
	uint64_t (*trim)(const struct export_job *job, const struct stack *stack, const char *label,
			 uint64_t ns);
	void *context;

	/* export_run() adds to these two, which can be NULL. */
	struct overlap_counts *overlaps;
	struct ledger *left_out;

	uint32_t machines;
	uint32_t machine;    /* The one being written, counting only those inside the window. */
	struct model *model; /* That machine's. A format sets its flag when memory runs out. */
	void *state;	     /* The format's own. */
};

enum export_content {
	CONTENT_TIMELINE,   /* Spans and events, without stacks or polled counters. */
	CONTENT_EVERYTHING, /* All that a trace can hold. */
	CONTENT_PROFILE,    /* The sums of one kind of stack, or of sections. */
	CONTENT_SECTIONS,   /* The sums of sections. */
	CONTENT_REPORT,	    /* A report writes it, so the format has no functions. */
};

/*
 * An export calls begin(). For each machine, it calls begin_machine(), feeds and finishes the model, and
 * calls end_machine(). If begin() succeeded, it calls end() whatever happened since.
 */
struct export_format {
	const char *name;
	const char *const *extensions; /* With their dots, the usual one first. The list ends with NULL. */
	enum export_content content;
	bool is_binary;
	bool holds_lines; /* A frame has a place for its source line, apart from its name. */
	int (*begin)(struct export_job *job, struct schedscope_error *err);
	int (*begin_machine)(struct export_job *job, const struct machine_info *machine, uint64_t time,
			     struct schedscope_error *err);
	/* These two can be NULL. end() must not use the model, and returns false when out of memory. */
	int (*end_machine)(struct export_job *job, uint64_t time, struct schedscope_error *err);
	bool (*end)(struct export_job *job);
};

#define EXTENSIONS(...) ((const char *const[]){ __VA_ARGS__, NULL })
