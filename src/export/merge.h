/* Reads the parts of one machine side by side, into one model. Only those that overlap are open at once. */
#pragma once

#include "export/feedback.h"
#include "export/overlap.h"
#include "export/plan.h"

struct merge_request {
	struct model *model;
	struct plan_part *parts; /* Those that are open-ended get what reading them shows. */
	size_t count;
	struct window window; /* Parts outside it are not read. */
	uint64_t last;	      /* Nothing after this time is read. */
	struct reader_options options;
	struct overlap_counts *counts;
	const struct feedback *feedback; /* Hears of parts that are damaged or have gone. */
};

struct merge;

/* Returns NULL when out of memory. */
struct merge *merge_new(const struct merge_request *request);

/* Finds the time from the first part to the last. Returns false if none is inside the window. */
bool merge_bounds(const struct merge *merge, struct window *bounds);

/* Feeds the model every event up to `time`, which is within the bounds. */
int merge_run_until(struct merge *merge, uint64_t time, struct schedscope_error *err);

/* Returns where the last part ends. If that is open-ended, it is known once the merge has got there. */
uint64_t merge_end(const struct merge *merge);

/* Returns the triggers of the parts, each once. Call it after the last run; they last as long as the merge.
 */
const struct mark *merge_marks(struct merge *merge, size_t *count);

void merge_free(struct merge *merge);
DEFINE_SCOPED(struct merge, merge_free)
