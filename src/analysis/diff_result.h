/* The result of `report diff`: what changed between two traces, for each second of trace. */
#pragma once

#include "analysis/diff_changes.h"

/* Each of the two traces has one. Only the second has rows, and has both traces in `matched`. */
struct diff_result {
	struct diff_trace trace;
	struct diff_rows matched;
	/* All that were compared, ranked: the changes, then those that follow from them, and then the rest.
	 */
	struct diff_row **rows;
	size_t row_count;
	size_t change_count;
	size_t effect_count;
	size_t shown_count;
	const struct diff_row *unsteady; /* The largest difference that is within noise; can be NULL. */
};

/* It is run on each trace in turn. The second report has the first as its `before`. */
extern const struct analysis diff_analysis;
