/* What `report why` shows alike for waits and for sleeps. */
#pragma once

#include "analysis/stalls.h"
#include "profile/profile.h"
#include "render/report_json.h"
#include "render/report_text.h"

/* Writes the members that every stall has. Its stacks are in the profile. */
void json_stall(struct json *json, const struct report *report, const struct profile *profile,
		const struct stall *stall);

void json_breakdown(struct json *json, const uint64_t breakdown[CAUSE_COUNT]);
void json_activities(struct json *json, const struct report *report, const struct activity_sums *sums);

/* Returns a text such as "softirq NET_RX". */
struct label label_activity(const struct report *report, const struct activity *activity);

/* Prints those stacks that the stall has. */
void print_stall_stacks(FILE *out, const struct profile *profile, const struct stall *stall);

/* Prints the command that cuts a wait out of the trace. */
void print_cut_command(FILE *out, const struct report *report, uint64_t start, uint64_t ns);

/* Returns NULL if the chain has no pattern, or is NULL. */
const char *pattern_name(const struct chain *chain);
