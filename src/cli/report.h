/* What the reports share. Each has a file of its own that analyses and prints. */
#pragma once

#include "analysis/labels.h"
#include "analysis/losses.h"
#include "analysis/thread_table.h"
#include "base/json.h"
#include "base/string_list.h"
#include "base/units.h"
#include "cli/input_flags.h"
#include "render/table.h"

struct report {
	/* As asked for. */
	const char *path;
	struct id_list tids;
	struct id_list pids;
	struct string_list comms;
	struct moment from;
	struct moment to;
	enum grouping grouping;
	bool has_grouping;
	const char *sort; /* NULL for the default. */
	uint64_t min;
	bool has_min;
	int32_t top; /* 0 for the default. */
	int32_t machine;
	bool json;
	bool reads_past_window; /* For a block's stack, which comes when the block ends. */
	bool all;
	bool sleeps;
	bool uses_tracepoints;
	bool needs_scheduler;

	struct scope scope;
	struct model model;
	struct reader *reader;
	const struct trace_info *info;
	struct progress progress;
	uint64_t duration; /* Of the window, once it has been read. */
};

/* Each returns the exit status. */
int report_summary(struct report *report);
int report_latency(struct report *report);
int report_why(struct report *report);
int report_sleeps(struct report *report);
int report_stacks(struct report *report);
int report_sections(struct report *report);

/* These print their error and return false. A report opens, sets its observer, reads, and then checks. */
bool report_open(struct report *report);
bool report_read(struct report *report);
bool report_check(const struct report *report, const struct thread_table *threads);

/* Finds --sort among the names. Prints the error and returns false if it is not there. */
bool report_sort_key(const struct report *report, const char *const *names, size_t count, size_t *key);

/* Returns how many rows a table shows of those that it could. */
size_t report_row_limit(const struct report *report, size_t usual);

/* A time as --from takes it. */
struct short_text report_offset(const struct report *report, uint64_t time);

struct label label_group(const struct report *report, struct identity who);
struct label label_thread_row(const struct report *report, const struct thread_row *row);
const char *label_heading(const struct report *report);

void report_print_notes(const struct report *report, const struct losses *losses);

/* Prints "Next: schedscope report KIND FILE", a --tid for `who` unless NULL, and more flags. */
void report_print_next(const struct report *report, const char *kind, const struct identity *who,
		       const char *flags);

/* The object of the whole report, with the keys that all have. */
void report_json_begin(const struct report *report, struct json *json, const struct losses *losses);
void report_json_end(struct json *json);
void report_json_identity(struct json *json, const struct identity *who);

/* Writes "threads", and "groups" unless that is empty; figures() adds each one's own keys. */
void report_json_rows(const struct report *report, struct json *json, const struct thread_table *threads,
		      const struct thread_table *groups,
		      void (*stats)(const struct report *report, struct json *json, const void *record));

static inline double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}
