#include "render/sleeps.h"

#include "render/stalls.h"

enum {
	OCCUPANTS_SHOWN = 3
};

static const char *const state_keys[STATE_DEAD] = { "unknown_ns", "running_ns", "runnable_ns", "sleeping_ns",
						    "blocked_ns" };

static void json_chain(struct json *json, const struct chain *chain)
{
	static const char *const patterns[] = { NULL, "priority-inversion", "lock-convoy" };

	json_string(json, "pattern", patterns[chain ? chain->pattern : PATTERN_NONE]);
	json_begin_array(json, "chain");
	for (uint32_t i = 0; chain && i < chain->length; i++) {
		const struct link *link = &chain->links[i];

		json_begin_object(json, NULL);
		report_json_identity(json, &link->who);
		json_int(json, "prio", link->prio);
		json_bool(json, "late", i == chain->late);
		json_bool(json, "on_same_lock", link->on_same_lock);
		for (size_t state = 0; state < ARRAY_SIZE(state_keys); state++)
			json_uint(json, state_keys[state], link->ns[state]);
		json_end_object(json);
	}
	json_end_array(json);
}

void sleeps_render_json(struct json *json, const struct report *report, const void *result)
{
	const struct sleeps_result *found = result;
	const struct sleeps *sleeps = &found->sleeps;

	json_uint(json, "unlisted_timer_sleeps", sleeps->unlisted_timers);
	json_uint(json, "unlisted_waits", found->unlisted_sleeps);
	json_begin_array(json, "waits");
	for (size_t i = 0; i < sleeps->stalls.count; i++) {
		json_begin_object(json, NULL);
		json_stall(json, report, &sleeps->stack_log.profile, &sleeps->stalls.items[i]);
		json_chain(json, sleeps->stalls.items[i].chain);
		json_end_object(json);
	}
	json_end_array(json);
}

/* Prints how the late thread spent its time, without the parts below a percent of the sleep. */
static void print_late_thread(FILE *out, const struct stall *stall, const struct link *link)
{
	static const char *const state_names[STATE_DEAD] = { "unknown", "running", NULL, "asleep",
							     "blocked" };

	for (size_t state = 0; state < STATE_DEAD; state++)
		if (state_names[state] && link->ns[state] > stall->duration / 100)
			page_print(out, "    %8s  %s", units_duration(link->ns[state]).text,
				   state_names[state]);
	if (link->ns[STATE_RUNNABLE] <= stall->duration / 100)
		return;
	page_print(out, "    %8s  waiting for CPU %u (%s)", units_duration(link->ns[STATE_RUNNABLE]).text,
		   link->cpu, cause_name(stall->chain->late_cause));
	for (size_t i = 0; i < MIN(stall->occupant_count, OCCUPANTS_SHOWN) &&
			   stall->occupants[i].ns > stall->duration / 100;
	     i++)
		page_print(out, "              held by %s (%s) for %s",
			   label_thread(&stall->occupants[i].who).text,
			   label_priority(stall->occupants[i].prio).text,
			   units_duration(stall->occupants[i].ns).text);
}

static void print_chain(FILE *out, const struct stall *stall)
{
	const struct chain *chain = stall->chain;

	for (uint32_t i = 0; i < chain->length; i++) {
		const struct link *link = &chain->links[i];

		page_print(out, "  woken by %s (%s), which %stook %s%s", label_thread(&link->who).text,
			   label_priority(link->prio).text,
			   link->on_same_lock ? "queued on the same lock and " : "",
			   units_duration(link_own_ns(link)).text, i == chain->late ? ":" : "");
		if (i == chain->late)
			print_late_thread(out, stall, link);
	}
}

static void print_finding(FILE *out, const struct report *report, const struct profile *profile,
			  const struct sleep_finding *finding)
{
	const struct stall *stall = finding->longest;
	const struct sleep_tally *tally = finding->tally;
	enum cause cause = cause_largest(stall->breakdown);
	enum pattern pattern = stall->chain ? stall->chain->pattern : PATTERN_NONE;
	char verdict[64];

	if (pattern == PATTERN_LOCK_CONVOY)
		snprintf(verdict, sizeof(verdict), "lock convoy of %u", stall->chain->convoy);
	else
		snprintf(verdict, sizeof(verdict), "%s", pattern ? "priority inversion" : cause_name(cause));
	page_print(out, "%s (%s) slept %s%s at %s. Cause: %s.", label_thread(&stall->who).text,
		   label_priority(stall->prio).text, units_duration(stall->duration).text,
		   cause == CAUSE_LOCK ? " on a lock" : "", report_text_time(report, stall->start).text,
		   verdict);
	if (*stall->section)
		page_print(out, "  in section %s", stall->section);
	if (stall->activities.count)
		page_print(out, "  in %s", label_activity(report, stall->activities.items).text);
	if (stall->chain)
		print_chain(out, stall);
	print_stall_stacks(out, profile, stall);
	if (tally->count > 1)
		page_print(out, "  The same explains %s more, %s in all.", units_count(tally->count - 1).text,
			   units_duration(tally->ns).text);
	fputc('\n', out);
}

static void print_missing_data(FILE *out, const struct report *report, const struct sleeps *sleeps)
{
	if (sleeps->unknown_context && !scope_has(&report->scope, FEATURE_LATE_WAKEUPS))
		page_print(
			out,
			"Note: %s wakeups do not say whether they came from an interrupt, so their cause is unknown; "
			"'schedscope record' and Perfetto's compact_sched record that.",
			units_count(sleeps->unknown_context).text);
	if (!report->format_version || !scope_has(&report->scope, FEATURE_LOCKS))
		page_print(
			out,
			"Note: this trace cannot tell a lock from other waits for a thread; 'schedscope record' can, from Linux 5.15.");
	if (!scope_has(&report->scope, FEATURE_INTERRUPTS))
		page_print(
			out,
			"Note: timers count as interrupts here; 'schedscope record' without --no-interrupts tells them apart.");
}

void sleeps_render_text(FILE *out, const struct report *report, const void *result)
{
	const struct sleeps_result *found = result;
	const struct sleeps *sleeps = &found->sleeps;

	for (size_t i = 0; i < found->finding_count; i++)
		print_finding(out, report, &sleeps->stack_log.profile, &found->findings[i]);
	if (!found->finding_count && scope_has(&report->scope, FEATURE_NO_WAKEUPS))
		page_print(out, "No sleep can be explained.");
	else if (!found->finding_count)
		page_print(out, "No sleep of %s or more was ended by a thread, I/O or a device.",
			   units_duration(report->options.min).text);
	if (found->hidden_kinds)
		page_print(out, "Other kinds of sleep, not listed (--all): %s.",
			   units_count(found->hidden_kinds).text);
	if (sleeps->unlisted_timers)
		page_print(out, "Sleeps that a timer ended, not listed (--all): %s.",
			   units_count(sleeps->unlisted_timers).text);
	print_missing_data(out, report, sleeps);
	report_text_notes(out, report);
	if (found->finding_count)
		print_cut_command(out, report, found->findings[0].longest);
}
