#include "cli/report_stalls.h"

#include <string.h>

#include "base/clock.h"
#include "render/stack_text.h"

enum {
	JSON_STALLS = 1000,
	MOST_STALLS = 100000,
	NAMES_SHOWN = 2,
	FRAMES_SHOWN = 7
};

size_t stalls_to_keep(const struct report *report, size_t usual)
{
	return MIN(report_row_limit(report, report->json ? JSON_STALLS : usual), MOST_STALLS);
}

void json_breakdown(struct json *json, const uint64_t breakdown[CAUSE_COUNT])
{
	json_string(json, "cause", cause_name(cause_largest(breakdown)));
	json_begin_object(json, "breakdown");
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		if (breakdown[cause])
			json_uint(json, cause_name(cause), breakdown[cause]);
	json_end_object(json);
}

void json_activities(const struct report *report, struct json *json, struct activity_sums sums)
{
	activity_sums_sort(&sums);
	json_begin_array(json, "activities");
	for (const struct activity *activity = sums.items; activity < sums.items + sums.count; activity++) {
		json_begin_object(json, NULL);
		json_string(json, "kind", activity_kind_name(activity->kind));
		json_string(json, "name", string_pool_get(&report->model.strings, activity->name));
		json_uint(json, "ns", activity->ns);
		json_end_object(json);
	}
	json_end_array(json);
}

struct label label_activity(const struct report *report, const struct activity *activity)
{
	struct label label;

	snprintf(label.text, sizeof(label.text), "%s%s %.100s", activity_kind_name(activity->kind),
		 activity->kind == ACTIVITY_IDLE_STATE ? " state" : "",
		 string_pool_get(&report->model.strings, activity->name));
	return label;
}

void json_begin_stall(const struct report *report, struct json *json, const struct stall *stall)
{
	json_begin_object(json, NULL);
	report_json_identity(json, &stall->who);
	json_int(json, "prio", stall->prio);
	json_uint(json, "start_ns", stall->start - MIN(stall->start, report->info->start));
	json_uint(json, "duration_ns", stall->duration);
	json_uint(json, "cpu", stall->cpu);
	if (*stall->section)
		json_string(json, "section", stall->section);
	json_breakdown(json, stall->breakdown);
	json_activities(report, json, stall->activities);
	if (stall->cpu_khz)
		json_uint(json, "cpu_khz", stall->cpu_khz);
	json_begin_array(json, "blame");
	for (size_t i = 0; i < stall->occupant_count; i++) {
		json_begin_object(json, NULL);
		report_json_identity(json, &stall->occupants[i].who);
		json_int(json, "prio", stall->occupants[i].prio);
		json_uint(json, "ns", stall->occupants[i].ns);
		json_end_object(json);
	}
	json_end_array(json);
}

void json_stall_stacks(struct json *json, const struct profile *profile, const struct stall *stall)
{
	static const char *const keys[STACK_KIND_COUNT] = { "holder", "waiter", "waker" };

	json_begin_object(json, "stacks");
	for (size_t kind = 0; kind < STACK_KIND_COUNT; kind++)
		if (stall->stacks[kind])
			json_stack(json, keys[kind], profile, stall->stacks[kind]);
	if (stall->late_offcpu)
		json_stack(json, "late", profile, stall->late_offcpu);
	json_end_object(json);
}

void print_stall_stacks(const struct profile *profile, const struct stall *stall)
{
	const struct {
		const struct profile_stack *stack;
		const char *verb;
	} lines[] = { { stall->stacks[STACK_OFF_CPU], "slept in" },
		      { stall->stacks[STACK_WAKER], "woke it from" },
		      { stall->stacks[STACK_CPU], "ran meanwhile in" },
		      { stall->late_offcpu, "was late, and slept longest in" } };

	for (size_t i = 0; i < ARRAY_SIZE(lines); i++) {
		const struct profile_stack *stack = lines[i].stack;

		if (!stack)
			continue;
		print_wrapped("  %s %s", profile_text(profile, stack->label), lines[i].verb);
		print_wrapped("      %s", stack_line(profile, stack, FRAMES_SHOWN).text);
	}
}

struct label label_occupants(const struct stall *stall)
{
	struct culprits culprits = { 0 };
	struct label label = { "-" };
	char *next = label.text;

	culprits_add(&culprits, stall->occupants, stall->occupant_count);
	culprits_sort(&culprits);

	uint64_t rest = culprits.total_ns, noticeable = stall->duration / 20;
	uint64_t in_handlers = culprits_handler_ns(&culprits, stall->breakdown);

	if (in_handlers > noticeable)
		next += sprintf(next, "interrupts %s", units_duration(in_handlers).text);
	for (size_t i = 0; i < MIN(culprits.count, NAMES_SHOWN); i++) {
		const struct culprit *culprit = &culprits.items[i];

		if (next > label.text && culprit->ns < stall->duration / 5)
			break;
		next += sprintf(next, "%s%s", next > label.text ? ", " : "", culprit->comm.text);
		if (culprit->thread_count > 1)
			next += sprintf(next, " x%u%s", culprit->thread_count,
					culprit->more_threads ? "+" : "");
		else if (strcmp(culprit->comm.text, stall->who.comm.text) == 0)
			next += sprintf(next, " %d", culprit->tids[0]);
		next += sprintf(next, " %s", units_duration(culprit->ns).text);
		rest -= culprit->ns;
	}
	if (rest > noticeable)
		sprintf(next, ", others %s", units_duration(rest).text);
	culprits_release(&culprits);
	return label;
}

void print_cut_command(const struct report *report, const struct stall *stall)
{
	uint64_t margin = MAX(stall->duration, 10 * NS_PER_MS);

	if (strcmp(report->path, "-") != 0)
		print_command("Cut out the worst: schedscope export %s --from %s --to %s -o worst.pftrace",
			      shell_quote(report->path).text,
			      report_offset(report, stall->start - MIN(margin, stall->start)).text + 1,
			      report_offset(report, stall->start + stall->duration + margin).text + 1);
}
