/* The parts of text that all reports use. */
#pragma once

#include "analysis/labels.h"
#include "analysis/report.h"
#include "analysis/thread_table.h"
#include "render/table.h"
#include "render/words.h"

/* Returns a time as --from takes it, such as "+1.503s" or "11:00:02.120". */
struct short_text report_text_time(const struct report *report, uint64_t time);

/* Returns a time for a command line, such as "1.503s" or "2026-03-01T11:00:02.120Z". */
struct short_text report_text_argument(const struct report *report, uint64_t time);

/* Returns the inputs as one would type them to a shell. */
struct words report_text_inputs(const struct report *report);

/* These two fill the first column of a table of threads or groups. */
void report_text_add_heading(struct table *table, const struct report *report);
void report_text_add_name(struct table *table, const struct report *report, const struct thread_row *row);

/* Prints the triggers, what the trace cannot tell, and all that was lost or left out. */
void report_text_notes(FILE *out, const struct report *report);

/* Prints "Next: schedscope report NAME FILE", a --tid for `who` unless that is NULL, and `flags`. */
void report_text_next(FILE *out, const struct report *report, const char *name, const struct identity *who,
		      const char *flags);
