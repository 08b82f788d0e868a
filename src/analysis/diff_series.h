/* How sums are spread over a trace's time, which shows how much each varies by itself. */
#pragma once

#include "analysis/report.h"

enum {
	DIFF_SLOTS = 64,
	DIFF_PARTS = 8
};

/* A zeroed struct is empty. */
struct diff_series {
	uint64_t slots[DIFF_SLOTS];
};

/* The time and the number of a section's calls in threads of one name, by when they ended. */
struct diff_section {
	struct diff_series ns;
	struct diff_series calls;
	struct comm comm;
	char name[];
};

/* The series of one trace. Its slots begin with the window, and widen as the trace goes on. */
struct diff_tally {
	struct scope *scope;
	const char *section; /* Only sections that match this glob count; NULL for all. */
	uint64_t slot_ns;
	uint64_t duration;
	uint64_t recorded_ns; /* That, without the time between files. */
	struct diff_series all;
	struct map accounts; /* From an account to its series. */
	struct map sections;
};

/* The values that a figure had in the parts of a trace, without the highest and the lowest. */
struct diff_range {
	double low;
	double high;
	bool is_known;
};

/* Makes a zeroed struct an observer of the sections of the scope's model. */
void diff_tally_begin(struct diff_tally *tally, struct scope *scope, const char *section);

/* Is the engine's on_bill. */
void diff_tally_bill(void *context, uint32_t account, uint64_t start, uint64_t ns);

void diff_tally_finish(struct diff_tally *tally, const struct report *report);

void diff_tally_release(struct diff_tally *tally);

void diff_series_add(struct diff_series *sum, const struct diff_series *more);
uint64_t diff_series_total(const struct diff_series *series);

/* Gives nanoseconds for each call, or for each second of trace if `calls` is NULL. */
struct diff_range diff_series_range(const struct diff_tally *tally, const struct diff_series *ns,
				    const struct diff_series *calls);
