/* How a sum is spread over a trace's time, which shows how much it varies by itself. */
#pragma once

#include "base/map.h"
#include "profile/scope.h"

enum {
	DIFF_SLOTS = 64
};

/* A zeroed struct is empty. */
struct diff_series {
	uint64_t slots[DIFF_SLOTS];
};

/* A section's time and its calls, by when those ended. */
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
	struct map accounts; /* From an account to its series. */
	struct map sections;
};

/* The mean of a series, and how far the means of its parts lie from that. */
struct diff_spread {
	double mean;
	double deviation;
};

/* Makes a zeroed struct an observer of the sections of the scope's model. */
void diff_tally_begin(struct diff_tally *tally, struct scope *scope, const char *section);

/* Is the engine's on_bill. */
void diff_tally_bill(void *tally, uint32_t account, uint64_t start, uint64_t ns);

void diff_tally_release(struct diff_tally *tally);

void diff_series_add(struct diff_series *sum, const struct diff_series *more);
uint64_t diff_series_total(const struct diff_series *series);

/* Gives nanoseconds for each second of a window of that duration. */
struct diff_spread diff_series_rate(const struct diff_tally *tally, uint64_t duration,
				    const struct diff_series *ns);

/* Gives nanoseconds for each call. */
struct diff_spread diff_series_mean(const struct diff_tally *tally, uint64_t duration,
				    const struct diff_series *ns, const struct diff_series *calls);
