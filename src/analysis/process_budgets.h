/* The budget of a finished analysis of waits, split by process. */
#pragma once

#include "analysis/findings.h"

struct process_budget {
	struct comm name;
	int32_t pid;		  /* 0 if it sums several processes of that name. */
	uint64_t ns[CAUSE_COUNT]; /* Leaves out idleness. */
	uint64_t idle_ns;
	uint64_t busy_ns; /* The sum of the causes that are known. */
	size_t rank;	  /* That of the first finding about it; SIZE_MAX for none. */
};

/* A zeroed struct is empty. */
struct process_budgets {
	struct process_budget **items; /* Those of the first findings come first, and then the busiest. */
	size_t count;
};

void process_budgets_make(struct process_budgets *budgets, const struct waits *waits,
			  const struct findings *findings);

void process_budgets_release(struct process_budgets *budgets);
