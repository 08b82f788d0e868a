#include "render/why.h"

#include "analysis/baseline.h"
#include "render/comparison.h"
#include "render/findings.h"
#include "render/go_notes.h"
#include "render/open_line.h"
#include "render/slow_calls.h"
#include "render/stalls.h"

static void json_thread(struct json *json, const struct report *report, const struct wait_thread *thread,
			const struct culprit_sums *occupants)
{
	static const struct cpu_wait_sums none;
	const struct cpu_wait_sums *sums = thread->cpu_waits ? thread->cpu_waits : &none;

	json_begin_object(json, NULL);
	report_json_identity(json, &thread->row.who);
	report_json_cgroup(json, report->scope.model,
			   string_pool_get(&report->scope.model->strings, thread->row.who.cgroup));
	json_uint(json, "long_waits", thread->long_waits);
	json_uint(json, "long_wait_ns", thread->long_wait_ns);
	json_uint(json, "max_ns", thread->worst_wait);
	json_uint(json, "forbidden_idle_ns", sums->forbidden_idle_ns);
	json_breakdown(json, sums->breakdown);
	json_activities(json, report, &sums->activities);
	json_begin_array(json, "blame");
	for (size_t i = 0; i < occupants->count; i++) {
		json_begin_object(json, NULL);
		json_string(json, "comm", occupants->items[i].who.group->key.comm.text);
		json_uint(json, "threads", occupants->items[i].who.threads);
		json_uint(json, "ns", occupants->items[i].ns);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

void why_render_json(struct json *json, const struct report *report, const void *result)
{
	const struct why_result *found = result;
	const struct waits *waits = &found->waits;

	findings_write_json(json, report, found);
	go_notes_write_json(json, &waits->runtimes.go);
	if (report->baseline)
		json_uint(json, "baseline_ns", report->baseline->ns);
	if (report->options.section)
		slow_calls_write_json(json, report, waits);
	json_uint(json, "unlisted_waits", found->unlisted_waits);
	json_begin_array(json, "waits");
	for (size_t i = 0; i < waits->listed.count; i++) {
		const struct stall *stall = &waits->listed.items[i];

		json_begin_object(json, NULL);
		json_stall(json, report, &waits->stack_log.profile, stall);
		json_string(json, "after", stall->preempted ? "preemption" : "wakeup");
		json_bool(json, "unfinished", stall->unfinished);
		json_uint(json, "forbidden_idle_ns", stall->idle_ns);
		if (stall->idle_ns)
			json_uint(json, "forbidden_idle_cpu", stall->idle_cpu);
		json_end_object(json);
	}
	json_end_array(json);
	json_begin_array(json, "threads");
	for (size_t i = 0; i < waits->threads.count; i++)
		json_thread(json, report, (const struct wait_thread *)waits->threads.rows[i],
			    &found->occupants[i]);
	json_end_array(json);
}

static void print_back_off_note(FILE *out, const struct report *report, const struct why_result *result)
{
	uint64_t ns = 0;

	for (size_t i = 0; i < result->shown_count; i++)
		ns += findings_may_be_back_off(result->shown[i]) ? result->shown[i]->ns : 0;
	if (ns && scope_is_filtered(&report->scope) &&
	    !scope_has(&report->scope, FEATURE_STACKS(STACK_OFF_CPU)))
		page_print(
			out,
			"Note: %s on timers are taken to be idle, but can be pauses between retries. Stacks would tell: record with --stacks offcpu.",
			units_duration(ns).text);
}

void why_print_notes(FILE *out, const struct report *report, const struct why_result *result)
{
	const struct waits *waits = &result->waits;

	go_notes_print(out, &waits->runtimes.go);
	if (!scope_has(&report->scope, FEATURE_THROTTLING))
		page_print(
			out,
			"Note: this trace does not record quotas, interrupts or affinity, so such waits show as unknown "
			"or as contention; 'schedscope record' records them.");
	else if (!scope_has(&report->scope, FEATURE_INTERRUPTS))
		page_print(
			out,
			"Note: time in interrupts is blamed on the interrupted thread, and timers count as interrupts; record without --no-interrupts.");
	if (!scope_has(&report->scope, FEATURE_MIGRATIONS))
		page_print(
			out,
			"Note: where a thread waited is unknown if it moved; record sched/sched_migrate_task too.");
	if (waits->unknown_context && !scope_has(&report->scope, FEATURE_LATE_WAKEUPS))
		page_print(
			out,
			"Note: %s wakeups do not say whether they came from an interrupt, so their cause is unknown; "
			"'schedscope record', perf.data, trace.dat and Perfetto's compact_sched have that.",
			units_count(waits->unknown_context).text);
	if (!scope_has(&report->scope, FEATURE_SLEEP_FACTS))
		page_print(
			out,
			"Note: this trace does not say what threads slept on%s; 'schedscope record' records that.",
			report->format_version && scope_has(&report->scope, FEATURE_LOCKS)
				? ""
				: ", and cannot tell a lock from other waits for a thread");
	if (result->findings.guessed_idle_ns && !scope_has(&report->scope, FEATURE_STACKS(STACK_OFF_CPU)))
		page_print(
			out,
			"Note: %s of waits for other threads are taken to be idle. Stacks would tell: record with --stacks offcpu.",
			units_duration(result->findings.guessed_idle_ns).text);
	print_back_off_note(out, report, result);
	report_text_notes(out, report);
}

static void add_share(struct sentence *line, const char *name, uint64_t ns, uint64_t whole)
{
	if (ns >= whole / 200 && ns)
		APPEND(line, "%s%s %.0f%%", *line->text ? ", " : "", name, percent(ns, whole));
}

/* Idleness is one item, whatever its causes. */
static void print_budget(FILE *out, const struct report *report, const struct why_result *found)
{
	const struct party *everyone = &found->findings.everyone;
	const uint64_t *budget = found->waits.budget, *idle = found->findings.idle_ns;
	uint64_t whole = 0, idle_ns = 0;
	struct sentence line = { "" };
	struct label who = party_label(&found->waits.accounts, everyone);

	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
		whole += budget[cause];
		idle_ns += idle[cause];
	}
	for (enum cause cause = CAUSE_RUNNING; cause < CAUSE_COUNT; cause++)
		add_share(&line, cause_name(cause), budget[cause] - idle[cause], whole);
	add_share(&line, "idle", idle_ns, whole);
	add_share(&line, "unknown", budget[CAUSE_UNKNOWN] - idle[CAUSE_UNKNOWN], whole);
	if (!everyone->group)
		snprintf(who.text, sizeof(who.text),
			 everyone->pid ? "the %s threads of process %d" : "%s threads",
			 units_count(everyone->threads).text, everyone->pid);
	if (whole && report->options.section)
		page_print(out, "All %s in section %s: %s.", units_duration(whole).text,
			   report->options.section, line.text);
	else if (whole)
		page_print(out, "All %s of %s: %s.", units_duration(whole).text, who.text, line.text);
	else if (report->options.section)
		page_print(out,
			   "No chosen thread was in a section '%s'; 'schedscope report sections' lists them.",
			   report->options.section);
}

struct sentence why_verdict(const struct report *report, const struct why_result *found)
{
	const struct waits *waits = &found->waits;
	const char *when = scope_has(&report->scope, FEATURE_NO_WAKEUPS) ? " after a preemption" : "";
	struct sentence line = { "" };
	uint64_t longest = 0;

	if (found->findings.busy_count && found->shown_count)
		return findings_sentence(&waits->accounts, found->shown[0]);
	for (size_t i = 0; i < waits->threads.count; i++)
		longest = MAX(longest, ((const struct wait_thread *)waits->threads.rows[i])->worst_wait);
	APPEND(&line, "Nothing needs attention%s. The longest wait for a CPU%s was %s.",
	       report->losses.gaps ? " in what is known" : "", when, units_duration(longest).text);
	return line;
}

void why_print_unlisted(FILE *out, const struct why_result *found)
{
	if (found->hidden_count)
		page_print(out, "Not listed (--all): %s more finding%s, %s in all.",
			   units_count(found->hidden_count).text, plural(found->hidden_count),
			   units_duration(found->hidden_ns).text);
	if (found->hidden_idle_ns)
		page_print(out, "Idle, not listed (--all): %s.", units_duration(found->hidden_idle_ns).text);
}

void why_render_text(FILE *out, const struct report *report, const void *result)
{
	const struct why_result *found = result;
	const struct finding *first = found->findings.busy_count ? found->shown[0] : NULL;

	if (report->at)
		comparison_print_verdict(out, report, &found->findings);
	slow_calls_print(out, report, &found->waits);
	page_print(out, "%s", why_verdict(report, found).text);
	if (scope_is_filtered(&report->scope) || report->options.section)
		print_budget(out, report, found);
	for (size_t i = 0; i < found->shown_count; i++) {
		fputs(i ? "" : "\n", out);
		findings_print(out, report, found, i);
	}
	fputs(found->shown_count ? "\n" : "", out);
	why_print_unlisted(out, found);
	if (found->findings.minor_ns >= report->options.min)
		page_print(out, "Too short and too few to list (--min): %s.",
			   units_duration(found->findings.minor_ns).text);
	why_print_notes(out, report, found);
	if (first)
		print_cut_command(out, report, first->worst.start, first->worst.ns);
	open_line_print(out, report, first ? first->worst.start : 0, first ? first->worst.who.tid : 0);
}
