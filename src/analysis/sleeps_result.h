/* The result of `report why --sleeps`: the longest sleep of each kind, with the likeliest faults first. */
#pragma once

#include "analysis/report.h"
#include "analysis/sleeps.h"

struct sleep_finding {
	const struct stall *longest;
	const struct sleep_tally *tally; /* Of all the sleeps of its kind. */
};

struct sleeps_result {
	struct sleeps sleeps;
	struct sleep_finding *findings;
	size_t finding_count;
	size_t hidden_kinds;
	uint64_t unlisted_sleeps; /* Long sleeps that are not among the stalls. */
};

extern const struct analysis sleeps_analysis;
