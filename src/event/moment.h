/* Times as people type them, and as logs and dashboards print them. */
#pragma once

#include <stdbool.h>
#include <time.h>

#include <schedscope/common.h>

#include "base/clock.h"
#include "base/machine.h"
#include "base/units.h"

#define NS_PER_DAY (86400 * NS_PER_S)

/* A zeroed struct is "not given". */
struct moment {
	enum {
		MOMENT_UNSET,
		MOMENT_OFFSET,
		MOMENT_TIME_OF_DAY,
		MOMENT_WALL_CLOCK
	} kind;
	uint64_t ns;   /* From the trace's start, from midnight, or from the epoch. */
	uint64_t step; /* What the last digit typed is worth: 10:39 stands for all of that minute. */
	bool is_utc;   /* A time of day came with a zone. Otherwise it is the traced machine's. */
};

/* docs/reports.md lists the forms. A time that could mean two things is refused. */
int moment_parse(const char *text, struct moment *moment, struct schedscope_error *err);

/* Returns the first occurrence of a time of day on that machine, at or after a time on the wall clock. */
int64_t moment_next_occurrence(struct moment moment, int64_t wall_time, const struct machine_info *machine);

/* These write a time on the wall clock in the machine's time zone. */
struct short_text moment_text(uint64_t wall_time, const struct machine_info *machine); /* RFC 3339 */
struct short_text moment_time_of_day(uint64_t wall_time, const struct machine_info *machine);
