/* Judges which differences between two traces are beyond noise, and which only follow from others. */
#pragma once

#include "analysis/diff_rows.h"

/* Fills in the second half of each row. Idleness can be a change only with `counts_idle`. */
void diff_changes_judge(struct diff_rows *rows, bool counts_idle);

/* Whether the difference is large enough to be a change, if it were steady. */
bool diff_changes_is_large(const struct diff_row *row);

/* Whether the row is a section that is compared call by call. */
static inline bool diff_row_has_calls(const struct diff_row *row)
{
	return row->sides[DIFF_BEFORE].calls && row->sides[DIFF_AFTER].calls;
}

/* Returns the change that the row finally follows from, or else the row. */
static inline const struct diff_row *diff_row_reason(const struct diff_row *row)
{
	while (row->follows)
		row = row->follows;
	return row;
}
