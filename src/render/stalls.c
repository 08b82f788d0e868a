#include "render/stalls.h"

#include "base/clock.h"
#include "render/stack_text.h"
#include "render/words.h"

enum {
	FRAMES_SHOWN = 7
};

void json_breakdown(struct json *json, const uint64_t breakdown[CAUSE_COUNT])
{
	json_string(json, "cause", cause_name(cause_largest(breakdown)));
	json_begin_object(json, "breakdown");
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		if (breakdown[cause])
			json_uint(json, cause_name(cause), breakdown[cause]);
	json_end_object(json);
}

void json_activities(struct json *json, const struct report *report, const struct activity_sums *sums)
{
	json_begin_array(json, "activities");
	for (const struct activity *activity = sums->items; activity < sums->items + sums->count;
	     activity++) {
		json_begin_object(json, NULL);
		json_string(json, "kind", activity_kind_name(activity->kind));
		json_string(json, "name", string_pool_get(&report->scope.model->strings, activity->name));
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
		 string_pool_get(&report->scope.model->strings, activity->name));
	return label;
}

static void json_stall_stacks(struct json *json, const struct profile *profile, const struct stall *stall)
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

void json_stall(struct json *json, const struct report *report, const struct profile *profile,
		const struct stall *stall)
{
	report_json_identity(json, &stall->who);
	json_int(json, "prio", stall->prio);
	json_uint(json, "start_ns", report_since_start(report, stall->start));
	json_uint(json, "duration_ns", stall->duration);
	json_uint(json, "cpu", stall->cpu);
	if (*stall->section)
		json_string(json, "section", stall->section);
	json_breakdown(json, stall->breakdown);
	json_activities(json, report, &stall->activities);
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
	json_stall_stacks(json, profile, stall);
}

void print_stall_stacks(FILE *out, const struct profile *profile, const struct stall *stall)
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
		page_print(out, "  %s %s", profile_text(profile, stack->label), lines[i].verb);
		page_print(out, "      %s", stack_line(profile, stack, FRAMES_SHOWN).text);
	}
}

void print_cut_command(FILE *out, const struct report *report, uint64_t start, uint64_t ns)
{
	uint64_t margin = MAX(ns, 10 * NS_PER_MS);
	struct short_text from = report_text_argument(report, start - MIN(margin, start));
	struct short_text to = report_text_argument(
		report, MIN(start + ns + margin, report->scope.window.from + report->duration));

	/* Standard input cannot be read again. */
	if (strcmp(report->path, "-") != 0 && ns + 2 * margin < report->duration)
		page_print_whole(out,
				 "Cut out the worst: schedscope export %s --from %s --to %s -o worst.pftrace",
				 report_text_inputs(report).text, from.text, to.text);
}

const char *pattern_name(const struct chain *chain)
{
	static const char *const names[] = { NULL, "priority-inversion", "lock-convoy" };

	return names[chain ? chain->pattern : PATTERN_NONE];
}
