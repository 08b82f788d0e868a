/* The parts of JSON that all reports use. */
#pragma once

#include "analysis/report.h"
#include "analysis/thread_table.h"
#include "base/json.h"

/* Writes the members that every report begins with. */
void report_json_header(struct json *json, const struct report *report);

/* Writes the members that name a thread. */
void report_json_identity(struct json *json, const struct identity *who);

/* Writes the member "cgroup", and those of "unit", "namespace", "pod" and "container" that apply. */
void report_json_cgroup(struct json *json, const struct model *model, const char *path);

/* Writes the members of a row that are the report's own. */
typedef void report_json_stats(struct json *json, const struct report *report, const void *row);

/* Writes the member "threads". */
void report_json_threads(struct json *json, const struct report *report, const struct thread_table *threads,
			 report_json_stats *stats);

/* Writes the member "groups", unless the grouping is by thread. */
void report_json_groups(struct json *json, const struct report *report, const struct thread_table *groups,
			report_json_stats *stats);
