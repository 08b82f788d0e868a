/* What a report is asked for. */
#pragma once

#include "export/feedback.h"
#include "render/reports.h"

enum report_form {
	REPORT_TEXT,
	REPORT_JSON
};

/* Only the type must be set, and the path or the paths. */
struct report_request {
	const struct report_type *type;
	const char *path;	  /* "-" is standard input. */
	const char *const *paths; /* If set, these files and directories take its place. It ends with NULL. */
	const char *before;	  /* The first input of a report that compares two. */
	enum report_form form;
	struct report_options options; /* Give only those that the type takes. */
	/* These four choose threads, as in a struct scope. */
	const int32_t *tids;
	const int32_t *pids;
	const char *const *comms;
	const char *const *cgroups;
	struct moment from;
	struct moment to;
	struct moment at; /* Comes without those two. */
	int32_t machine;  /* Of a merged trace. */
	bool has_machine;
	struct feedback feedback;
	/* If set, it gets the result, and nothing is rendered. */
	void (*take_result)(void *context, const struct report *report, const void *result);
	void *context;
};
