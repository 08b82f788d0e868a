/* Feeds a report's model: from one file as it comes, or from a timeline of several. */
#pragma once

#include "export/merge.h"
#include "export/report_request.h"
#include "export/timeline.h"

/* A zeroed struct is closed. The report refers to it, so it must outlive that. */
struct report_input {
	struct reader_options options;
	struct reader *reader; /* Is NULL if there is a timeline. */
	struct timeline timeline;
	struct machine_info machine;
	struct overlap_counts overlaps;
	struct merge *merge;
};

/* Gives the report its inputs, its start, and its scope's machine and window. The scope has its model. */
int report_input_open(struct report_input *input, const struct report_request *request, struct report *report,
		      struct schedscope_error *err);

/* Returns the time that a report at a moment is compared with. It is empty if there is none. */
struct window report_input_time_before(const struct report_input *input);

/*
 * Feeds the report's window to its model, finishes that, and describes what was read. With a timeline it can
 * be called again for another report. Returns 1 if nothing was recorded in the time before the moment.
 */
int report_input_read(struct report_input *input, const struct report_request *request, struct report *report,
		      struct schedscope_error *err);

void report_input_close(struct report_input *input);
