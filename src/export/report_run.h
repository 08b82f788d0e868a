/* Runs any report: reads a trace, analyses it, and renders the result. */
#pragma once

#include "export/feedback.h"
#include "render/reports.h"

enum report_form {
	REPORT_TEXT,
	REPORT_JSON,
	REPORT_FORM_COUNT
};

/* Only the type and the path must be set. */
struct report_request {
	const struct report_type *type;
	const char *path; /* "-" is standard input. */
	enum report_form form;
	struct report_options options; /* Give only those that the type takes. */
	/* These four choose threads, as in a struct scope. */
	const int32_t *tids;
	const int32_t *pids;
	const char *const *comms;
	const char *const *cgroups;
	struct moment from;
	struct moment to;
	int32_t machine; /* Of a merged trace. */
	bool has_machine;
	struct feedback feedback;
};

/* The caller checks `out` for errors in writing. */
int report_run(const struct report_request *request, FILE *out, struct schedscope_error *err);
