/* The table of reports. A new report is an analysis, its renderers, and a row in reports.c. */
#pragma once

#include "analysis/report.h"
#include "base/json.h"

enum {
	REPORT_TYPE_LIMIT = 32,
	ANY_GROUPING = (1 << GROUPING_COUNT) - 1
};

struct report_type {
	const char *name;
	const char *variant; /* The flag that picks this row among those of its name; NULL for the usual. */
	const char *summary; /* The report's line in the help. */

	const char *const *sort_keys; /* By the analysis's number for each stat. Some can be NULL. */
	size_t sort_key_count;
	size_t default_sort_key;
	const char *sort_refusal;     /* The error for --sort, if there are no keys. */
	const char *grouping_refusal; /* The error for a --by that the report does not take. */
	unsigned groupings;	      /* A bit for each enum grouping that --by may name. */
	bool takes_min;
	bool takes_section;

	const struct analysis *analysis;
	uint64_t (*duration)(const void *result); /* Gives "duration_ns". If NULL, that is the window's. */
	/* Renderers only show the result. The one for JSON adds members to the report's object. */
	void (*render_text)(FILE *out, const struct report *report, const void *result);
	void (*render_json)(struct json *json, const struct report *report, const void *result);
};

/* The first row is the default. */
extern const struct report_type report_types[];
extern const size_t report_type_count;

/* Returns the first row of that variant and name, or NULL. A name of NULL matches any. */
const struct report_type *report_type_find(const char *name, const char *variant);
