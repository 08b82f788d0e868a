/* What threads waited for in the time before a report's window, to tell what is unusual in it. */
#pragma once

#include "analysis/findings.h"

/* A zeroed struct is empty. It outlives the analysis that it was made from. */
struct baseline {
	struct map sums; /* By a hash of the threads' names, the cause and the system call. */
	uint64_t ns;	 /* How much time was recorded. */
};

/* Adds up all waits of a finished analysis, even those that are too small to be findings. */
void baseline_add(struct baseline *baseline, struct waits *waits);

/* Gives the findings their comparisons, and puts the unusual ones first. `ns` is the time that they cover. */
void baseline_judge(const struct baseline *baseline, struct findings *findings, struct waits *waits,
		    uint64_t ns);

void baseline_release(struct baseline *baseline);
