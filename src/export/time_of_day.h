/* Finds the day that a time of day is meant on, among files that can span many. */
#pragma once

#include "export/input_files.h"

/*
 * Turns times of day into times on the wall clock, and leaves others alone. `to` may be unset. The plan has
 * the files without stamps. A time that they hold on several days is refused.
 */
int time_of_day_settle(struct input_files *files, const struct plan *plan, struct moment *from,
		       struct moment *to, struct schedscope_error *err);
