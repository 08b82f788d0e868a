#include "render/sleeps.h"

#include "analysis/wait_words.h"
#include "render/findings.h"
#include "render/open_line.h"
#include "render/stalls.h"
#include "render/why.h"

enum {
	OCCUPANTS_SHOWN = 3
};

static const char *const state_keys[STATE_DEAD] = { "unknown_ns", "running_ns", "runnable_ns", "sleeping_ns",
						    "blocked_ns" };

static void json_chain(struct json *json, const struct chain *chain)
{
	json_string(json, "pattern", pattern_name(chain));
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
	const struct why_result *found = result;
	const struct waits *waits = &found->waits;

	findings_write_json(json, report, found);
	json_uint(json, "unlisted_timer_sleeps", waits->unlisted_timers);
	json_uint(json, "unlisted_waits", found->unlisted_waits);
	json_begin_array(json, "waits");
	for (size_t i = 0; i < waits->listed.count; i++) {
		json_begin_object(json, NULL);
		json_stall(json, report, &waits->stack_log.profile, &waits->listed.items[i]);
		json_bool(json, "unfinished", waits->listed.items[i].unfinished);
		json_chain(json, waits->listed.items[i].chain);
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

static void print_finding(FILE *out, const struct report *report, const struct waits *waits,
			  const struct finding *finding)
{
	const struct stall *stall = finding->example;
	struct label object = wait_words_object(&waits->accounts, &finding->key, &finding->worst.address);
	enum cause cause = finding->key.cause;
	enum pattern pattern = stall->chain ? stall->chain->pattern : PATTERN_NONE;
	char verdict[64];

	if (pattern == PATTERN_LOCK_CONVOY)
		snprintf(verdict, sizeof(verdict), "lock convoy of %u", stall->chain->convoy);
	else
		snprintf(verdict, sizeof(verdict), "%s", pattern ? "priority inversion" : cause_name(cause));
	page_print(out, "%s (%s) slept %s%s at %s. Cause: %s%s.", label_thread(&stall->who).text,
		   label_priority(stall->prio).text, units_duration(stall->duration).text,
		   cause == CAUSE_LOCK ? " on a lock" : "", report_text_time(report, stall->start).text,
		   verdict, finding->is_idle ? " (idle)" : "");
	if (*object.text)
		page_print(out, "  on %s", object.text);
	if (*stall->section)
		page_print(out, "  in section %s", stall->section);
	if (stall->activities.count)
		page_print(out, "  in %s", label_activity(report, stall->activities.items).text);
	if (stall->chain)
		print_chain(out, stall);
	print_stall_stacks(out, &waits->stack_log.profile, stall);
	if (finding->count > 1)
		page_print(out, "  It is the longest of %s such sleeps, which took %s in all.",
			   units_count(finding->count).text, units_duration(finding->ns).text);
	fputc('\n', out);
}

void sleeps_render_text(FILE *out, const struct report *report, const void *result)
{
	const struct why_result *found = result;

	for (size_t i = 0; i < found->shown_count; i++)
		print_finding(out, report, &found->waits, found->shown[i]);
	if (!found->shown_count && scope_has(&report->scope, FEATURE_NO_WAKEUPS))
		page_print(out, "No sleep can be explained.");
	else if (!found->shown_count)
		page_print(out, "No sleep of %s or more was ended by a thread, I/O or a device.",
			   units_duration(report->options.min).text);
	why_print_unlisted(out, found);
	if (found->waits.unlisted_timers)
		page_print(out, "Sleeps that a timer ended, not listed (--all): %s.",
			   units_count(found->waits.unlisted_timers).text);
	why_print_notes(out, report, found);

	struct worst_wait worst = found->shown_count ? found->shown[0]->worst : (struct worst_wait){ 0 };

	if (worst.ns)
		print_cut_command(out, report, worst.start, worst.ns);
	open_line_print(out, report, worst.start, worst.who.tid);
}
