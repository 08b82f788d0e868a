/* The result of `report why`: the findings, and the views of single waits and of threads. */
#pragma once

#include "analysis/findings.h"
#include "analysis/report.h"
#include "analysis/waits.h"

struct why_result {
	struct waits waits;
	struct findings findings;
	const struct finding **shown; /* The findings that the report lists. */
	size_t shown_count;
	size_t hidden_count; /* Findings that are not idle, and are not listed. */
	uint64_t hidden_ns;
	uint64_t hidden_idle_ns;
	uint64_t unlisted_waits;	/* Long waits of the view that are not among its stalls. */
	struct culprit_sums *occupants; /* For each row of the threads, if a program reads the result. */
};

/* The first lists single waits for a CPU, and the second single sleeps. */
extern const struct analysis why_analysis, sleeps_analysis;
