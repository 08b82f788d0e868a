/* An interval of `schedscope top`, as lines for a screen, as plain text and as JSON. */
#pragma once

#include "analysis/report.h"
#include "analysis/top_rows.h"
#include "render/findings.h"

/* What is shown, and how. */
struct top_view {
	struct interval *interval; /* NULL before the first has ended. */
	struct top_rows rows;
	uint64_t start; /* Of the first interval. */
	enum grouping grouping;
	enum top_sort sort;
	size_t limit;	   /* Of rows in plain text, and of findings in JSON. */
	bool has_no_match; /* No task has matched the filter. */
};

/* Makes the rows anew, after a change of the interval, the grouping or the order. */
void top_view_update(struct top_view *view);

/* These give escaped lines, none of which is cut to a screen's width. */
void top_print_summary(FILE *out, const struct top_view *view);
void top_print_heading(FILE *out, const struct top_view *view, size_t width);
void top_print_row(FILE *out, const struct top_view *view, const struct top_row *row, size_t width);
void top_print_findings(FILE *out, const struct top_view *view, const struct top_row *row);

void top_render_text(FILE *out, const struct top_view *view);
void top_render_json(FILE *out, const struct top_view *view);
