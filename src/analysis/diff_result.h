/* The result of `report diff`: what changed between two traces, for each second of trace. */
#pragma once

#include "analysis/diff_series.h"
#include "analysis/why_result.h"

enum diff_side {
	DIFF_BEFORE,
	DIFF_AFTER,
	DIFF_SIDES
};

/* What one trace has of a row. */
struct diff_sums {
	struct diff_series ns;
	struct diff_series calls; /* Only a section has these. */
	uint64_t rate;		  /* Nanoseconds for each second of trace. */
	uint64_t mean;		  /* For a section: nanoseconds for each call. */
	uint32_t account;	  /* The largest of its accounts, in that trace's engine; 0 for none. */
	uint64_t account_ns;
	struct map culprits; /* From a row to the time that went to it. */
};

/* Threads of one name that did one thing, on one object and in one stack; or one section of those threads. */
struct diff_row {
	struct comm comm; /* It has a '*' for each number in which the threads' names differ. */
	enum cause cause; /* Means nothing for a section. */
	bool is_section;
	char *object; /* The section's name, or what was waited on, with a '*' as in the name; can be NULL. */
	struct diff_sums sides[DIFF_SIDES];
	/* A stack of NULL is none. It is in the profile of the trace that `stack_side` names. */
	const struct profile_stack *stack;
	enum diff_side stack_side;
	bool is_idle;	/* In both traces. */
	bool is_change; /* It is beyond noise. */
	bool is_whole;	/* It sums all the threads' waits of that cause, whatever the object and the stack. */
	uint64_t weight;		/* The size of the difference, by which rows are ranked. */
	struct diff_row *whole;		/* The row that sums this one and its like; can be NULL. */
	const struct diff_row *culprit; /* The row that most of the difference went to; can be NULL. */
	uint64_t culprit_ns;
	const struct diff_row *follows; /* The change that explains this one; can be NULL. */
};

/* Each of the two traces has one. Only the second has rows. */
struct diff_result {
	struct why_result why;
	struct diff_tally tally;
	const struct report *reports[DIFF_SIDES];
	const struct diff_result *sides[DIFF_SIDES];
	struct diff_row **rows; /* All that were compared: the changes that follow no other come first. */
	size_t row_count;
	size_t change_count;
	size_t shown_count;
};

/* It is run on each trace in turn. The second report has the first as its `before`. */
extern const struct analysis diff_analysis;
