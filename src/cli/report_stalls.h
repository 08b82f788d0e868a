/* What `report why` shows alike for waits and for sleeps. */
#pragma once

#include "analysis/stack_log.h"
#include "cli/report.h"

/* Returns how many stalls to keep for a table of `usual` rows, or for JSON. */
size_t stalls_to_keep(const struct report *report, size_t usual);

/* Leaves the stall's object open, for the keys that only waits or only sleeps have. */
void json_begin_stall(const struct report *report, struct json *json, const struct stall *stall);
void json_breakdown(struct json *json, const uint64_t breakdown[CAUSE_COUNT]);

/* "batch-job x3 12.5 ms, others 0.1 ms" */
struct label label_occupants(const struct stall *stall);

void print_cut_command(const struct report *report, const struct stall *stall);

void json_activities(const struct report *report, struct json *json, struct activity_sums sums);
struct label label_activity(const struct report *report, const struct activity *activity);

/* These show the stacks that the stall has. */
void json_stall_stacks(struct json *json, const struct profile *profile, const struct stall *stall);
void print_stall_stacks(const struct profile *profile, const struct stall *stall);
