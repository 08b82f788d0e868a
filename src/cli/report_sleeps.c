/* schedscope report why --sleeps */
#include <string.h>

#include "analysis/sleeps.h"
#include "cli/report_stalls.h"

/* Text shows one sleep of each kind, so it picks from many. */
enum {
	USUAL_KINDS = 5,
	STALLS_TO_PICK_FROM = 1000,
	OCCUPANTS_SHOWN = 3,
	LAST_RANK = 3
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

static uint64_t unlisted_sleeps(const struct sleeps *sleeps)
{
	const struct sleep_tally *tally;
	uint64_t all = 0;

	MAP_FOR_EACH(&sleeps->tallies, tally)
		all += tally->count;
	return all - sleeps->stalls.count;
}

static void print_json(const struct report *report, struct sleeps *sleeps)
{
	struct json json;

	report_json_begin(report, &json, &sleeps->losses);
	json_uint(&json, "unlisted_timer_sleeps", sleeps->unlisted_timers);
	json_uint(&json, "unlisted_waits", unlisted_sleeps(sleeps));
	json_begin_array(&json, "waits");
	for (size_t i = 0; i < sleeps->stalls.count; i++) {
		json_begin_stall(report, &json, &sleeps->stalls.items[i]);
		json_stall_stacks(&json, &sleeps->stack_log.profile, &sleeps->stalls.items[i]);
		json_chain(&json, sleeps->stalls.items[i].chain);
		json_end_object(&json);
	}
	json_end_array(&json);
	report_json_end(&json);
}

static void print_late_thread(const struct stall *stall, const struct link *link)
{
	static const char *const activities[STATE_DEAD] = { "unknown", "running", NULL, "asleep", "blocked" };

	for (size_t state = 0; state < STATE_DEAD; state++)
		if (activities[state] && link->ns[state] > stall->duration / 100)
			print_wrapped("    %8s  %s", units_duration(link->ns[state]).text, activities[state]);
	if (link->ns[STATE_RUNNABLE] <= stall->duration / 100)
		return;
	print_wrapped("    %8s  waiting for CPU %u (%s)", units_duration(link->ns[STATE_RUNNABLE]).text,
		      link->cpu, cause_name(stall->chain->late_cause));
	for (size_t i = 0; i < MIN(stall->occupant_count, OCCUPANTS_SHOWN) &&
			   stall->occupants[i].ns > stall->duration / 100;
	     i++)
		print_wrapped("              held by %s (%s) for %s",
			      label_thread(&stall->occupants[i].who).text,
			      label_priority(stall->occupants[i].prio).text,
			      units_duration(stall->occupants[i].ns).text);
}

static void print_chain(const struct stall *stall)
{
	const struct chain *chain = stall->chain;

	for (uint32_t i = 0; i < chain->length; i++) {
		const struct link *link = &chain->links[i];

		print_wrapped("  woken by %s (%s), which %stook %s%s", label_thread(&link->who).text,
			      label_priority(link->prio).text,
			      link->on_same_lock ? "queued on the same lock and " : "",
			      units_duration(link_own_ns(link)).text, i == chain->late ? ":" : "");
		if (i == chain->late)
			print_late_thread(stall, link);
	}
}

static void print_sleep(const struct report *report, const struct profile *profile, const struct stall *stall,
			const struct sleep_tally *tally)
{
	enum cause cause = cause_largest(stall->breakdown);
	enum pattern pattern = stall->chain ? stall->chain->pattern : PATTERN_NONE;
	char verdict[64];

	if (pattern == PATTERN_LOCK_CONVOY)
		snprintf(verdict, sizeof(verdict), "lock convoy of %u", stall->chain->convoy);
	else
		snprintf(verdict, sizeof(verdict), "%s", pattern ? "priority inversion" : cause_name(cause));
	print_wrapped("%s (%s) slept %s%s at %s. Cause: %s.", label_thread(&stall->who).text,
		      label_priority(stall->prio).text, units_duration(stall->duration).text,
		      cause == CAUSE_LOCK ? " on a lock" : "", report_offset(report, stall->start).text,
		      verdict);
	if (*stall->section)
		print_wrapped("  in section %s", stall->section);
	if (stall->activities.count)
		print_wrapped("  in %s", label_activity(report, stall->activities.items).text);
	if (stall->chain)
		print_chain(stall);
	print_stall_stacks(profile, stall);
	if (tally->count > 1)
		print_wrapped("  The same explains %s more, %s in all.", units_count(tally->count - 1).text,
			      units_duration(tally->ns).text);
	putchar('\n');
}

static void print_missing_data(const struct report *report, const struct sleeps *sleeps)
{
	if (sleeps->unknown_context && !scope_has(&report->scope, FEATURE_LATE_WAKEUPS))
		print_wrapped(
			"Note: %s wakeups do not say whether they came from an interrupt, so their cause is unknown; "
			"'schedscope record' and Perfetto's compact_sched record that.",
			units_count(sleeps->unknown_context).text);
	if (!report->info->format_version || !scope_has(&report->scope, FEATURE_LOCKS))
		print_wrapped(
			"Note: this trace cannot tell a lock from other waits for a thread; 'schedscope record' can, from Linux 5.15.");
	if (!scope_has(&report->scope, FEATURE_INTERRUPTS))
		print_wrapped(
			"Note: timers count as interrupts here; 'schedscope record' without --no-interrupts tells them apart.");
}

/* The longest sleeps are mostly threads with nothing to do, so those with a known fault come first. */
static int rank_of(const struct stall *stall)
{
	if (stall->chain && stall->chain->pattern)
		return 0;
	return stall->breakdown[CAUSE_LOCK] || stall->breakdown[CAUSE_IO] ? 1 : 2 + stall->who.is_kthread;
}

static void print_text(const struct report *report, struct sleeps *sleeps)
{
	const struct stall *worst = NULL;
	size_t left = report_row_limit(report, USUAL_KINDS), hidden = sleeps->tallies.count;

	for (int rank = 0; rank <= LAST_RANK; rank++) {
		for (size_t i = 0; i < sleeps->stalls.count; i++) {
			const struct stall *stall = &sleeps->stalls.items[i];
			struct sleep_tally *tally =
				rank_of(stall) == rank ? sleeps_tally(sleeps, stall) : NULL;

			if (!tally || !tally->count)
				continue;
			if (left)
				print_sleep(report, &sleeps->stack_log.profile, stall, tally);
			hidden -= left > 0;
			left -= left > 0;
			tally->count = 0;
			worst = worst ? worst : stall;
		}
	}
	if (!worst && scope_has(&report->scope, FEATURE_NO_WAKEUPS))
		print_wrapped("No sleep can be explained.");
	else if (!worst)
		print_wrapped("No sleep of %s or more was ended by a thread, I/O or a device.",
			      units_duration(report->min).text);
	if (hidden)
		print_wrapped("Other kinds of sleep, not listed (--all): %s.", units_count(hidden).text);
	if (sleeps->unlisted_timers)
		print_wrapped("Sleeps that a timer ended, not listed (--all): %s.",
			      units_count(sleeps->unlisted_timers).text);
	print_missing_data(report, sleeps);
	report_print_notes(report, &sleeps->losses);
	if (worst)
		print_cut_command(report, worst);
}

static int run(struct report *report, struct sleeps *sleeps)
{
	size_t limit = stalls_to_keep(report, 0);

	if (!report_open(report))
		return EXIT_FAILURE;
	sleeps_begin(sleeps, &report->scope,
		     (struct sleeps_options){ .shortest = report->min,
					      .stall_limit =
						      report->json ? limit : MAX(limit, STALLS_TO_PICK_FROM),
					      .list_timers = report->all });
	if (!report_read(report))
		return EXIT_FAILURE;
	sleeps_finish(sleeps);
	stalls_count_left_out(&sleeps->stalls, &report->model.ledger);
	if (!report_check(report, &sleeps->threads))
		return EXIT_FAILURE;
	(report->json ? print_json : print_text)(report, sleeps);
	return EXIT_SUCCESS;
}

int report_sleeps(struct report *report)
{
	struct sleeps sleeps = { 0 };
	int status = run(report, &sleeps);

	sleeps_release(&sleeps);
	return status;
}
