/* What every report has in common: the question, the trace that it is about, and the steps of an analysis. */
#pragma once

#include <schedscope/common.h>

#include "profile/losses.h"

/* A zeroed struct asks for a report's defaults. */
struct report_options {
	enum grouping grouping;
	bool has_grouping;
	size_t sort_key; /* An index into the report's sort keys. */
	bool has_sort_key;
	uint64_t min; /* The shortest wait or sleep that counts as long. */
	bool has_min;
	const char *section; /* Only the time in sections that match this glob counts; NULL for all. */
	int32_t top;	     /* How many rows to show; 0 for the usual number. */
	bool all;	     /* Show every row, even those with nothing to tell. */
	bool for_programs;   /* A program reads the result, so it keeps more stalls, and may be empty. */
	bool for_page;	     /* The result goes into an HTML page, which has room for more findings. */
};

struct baseline;

struct report {
	const char *path;	  /* The first input. */
	const char *const *paths; /* All of them, ending with NULL; or NULL for just that one. */
	int32_t machine;	  /* Of a merged trace. */
	bool numbers_boots; /* That number counts the boots in the chosen time, so it holds for no other time.
			     */
	struct report_options options;
	struct scope scope;
	bool shows_time_of_day;		 /* Otherwise times count from the start. */
	uint64_t at;			 /* The moment that the window is around, or 0. */
	uint64_t at_step;		 /* What the last digit of that moment is worth. */
	const struct baseline *baseline; /* What came before that window; NULL if too little did. */
	/* A report that compares two traces has the first here, once that has been analysed. */
	const struct report *before;
	const void *before_result;

	/* These describe the trace, once it has been read. */
	uint64_t start;
	uint64_t duration; /* Of the window. */
	struct missing_time missing;
	uint32_t format_version; /* 0 unless schedscope wrote the trace. */
	bool has_switches;
	bool has_sections;
	bool is_truncated;
	const struct mark **triggers; /* Those that touch the window. */
	size_t trigger_count;
	size_t triggers_shown;

	/* The analysis fills these in. */
	struct losses losses;
	bool matches_no_thread;
};

/*
 * An analysis observes a model and leaves a result, in which all is selected, grouped and ranked.
 * When memory runs out, it sets the model's flag.
 */
struct analysis {
	size_t result_size;
	bool needs_scheduler;	/* A trace that a program wrote of itself is refused. */
	bool uses_tracepoints;	/* Otherwise the reader skips them. */
	bool reads_past_window; /* An off-CPU stack comes when its sleep ends, which can be later. */
	bool compares; /* It is run on a first trace, and then on a second that has it as `before`. */

	/* Takes a zeroed result, and observes the scope's model. */
	int (*begin)(void *result, struct report *report, struct schedscope_error *err);
	/* Completes the result, after the model has finished. */
	int (*finish)(void *result, struct report *report, struct schedscope_error *err);
	/* Takes the place of `finish` for the time before a moment. NULL if the report compares nothing. */
	void (*add_to_baseline)(void *result, struct baseline *baseline);
	/* Is called however far the others got. */
	void (*release)(void *result);
};

/* Returns how many rows to show at most. */
size_t report_row_limit(const struct report *report, size_t usual);

/* Returns how many stalls to keep for a list that usually has that many rows. */
size_t report_stall_limit(const struct report *report, size_t usual);

/* Keeps the marks that touch the window as the report's triggers. They must outlive the report. */
void report_select_triggers(struct report *report, const struct mark *marks, size_t count);

/* Returns the time since the start of the trace, which is how reports give times. */
static inline uint64_t report_since_start(const struct report *report, uint64_t time)
{
	return time - MIN(time, report->start);
}

/* Returns the window's length, without the time between files. */
static inline uint64_t report_recorded_ns(const struct report *report)
{
	return report->duration - MIN(report->duration, report->missing.inside_ns);
}

void report_release(struct report *report);
