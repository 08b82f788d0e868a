/* Matches the accounts and the sections of two traces, by what stays the same when a program restarts. */
#pragma once

#include "analysis/diff_series.h"
#include "analysis/why_result.h"

enum diff_side {
	DIFF_BEFORE,
	DIFF_AFTER,
	DIFF_SIDES
};

/* One trace, analysed. */
struct diff_trace {
	struct why_result why;
	struct diff_tally tally;
	const struct report *report;
};

/* What one trace has of a row. */
struct diff_sums {
	struct diff_series ns;
	struct diff_series *calls; /* NULL unless the row is a section that this trace has. */
	uint64_t count;		   /* Of waits or calls. */
	uint64_t rate;		   /* Nanoseconds for each second of trace. */
	uint64_t brief_ns;	   /* In a whole: its sleeps that are too short for facts. */
	uint64_t brief_rate;
	uint64_t mean;	     /* Nanoseconds for each wait or call. */
	struct map culprits; /* From a row to the time that went to it. */
};

/* Threads of one name that did one thing, on one object and in one stack; or one section of those threads. */
struct diff_row {
	struct comm comm; /* It has a '*' for each number if the threads' names differ in those. */
	uint64_t name;	  /* A hash of that, without the numbers. */
	/* Its texts are in the second trace's accounts. The object can have a '*' too, and names a section.
	 */
	struct account_key key;
	struct diff_sums sides[DIFF_SIDES];
	const struct profile_stack *stack; /* Can be NULL. It is in the profile of `stack_side`. */
	enum diff_side stack_side;
	bool is_section;
	bool is_busy;		/* It is not idleness in at least one of the traces. */
	bool is_whole;		/* It sums such waits of these threads, whatever their objects and stacks. */
	struct diff_row *whole; /* NULL for a whole, and for a section. */

	/* diff_changes.c sets the rest. */
	int64_t difference; /* For each second. For a section: what its calls gained, at the lower rate. */
	uint64_t weight;    /* Rows are ranked by this. */
	bool is_change;	    /* The difference is beyond noise. */
	uint64_t explained; /* In a whole: how much of its difference is in its members' changes. */
	struct diff_row *main_member;
	const struct diff_row *culprit; /* The row that much of the difference went to; can be NULL. */
	uint64_t culprit_ns;
	const struct diff_row *follows; /* The change that explains this one; can be NULL. */
};

/* Start with only traces set. */
struct diff_rows {
	const struct diff_trace *traces[DIFF_SIDES];
	struct accounts *texts; /* Those of the second trace. */
	struct map by_key;
	struct map brief; /* From a name to a row that sums its sleeps that are too short for facts. */
};

void diff_rows_match(struct diff_rows *rows);

/* Whether both traces have that feature. */
bool diff_rows_have(const struct diff_rows *rows, enum trace_feature feature);

/* Adds how often a row's threads were sampled in each stack to a map of sums. Returns the total. */
uint64_t diff_rows_count_samples(const struct accounts *accounts, const struct diff_row *row,
				 struct map *stacks);

/* Gives a row of running the stack whose innermost function has most of its difference, if one has. */
void diff_rows_find_stack(const struct diff_rows *rows, struct diff_row *row);

void diff_rows_release(struct diff_rows *rows);
