/* The pieces of text and JSON that all reports use. */
#include <string.h>

#include "base/clock.h"
#include "cli/report.h"
#include "render/ledger_text.h"

enum {
	USUAL_TRIGGERS = 16
};

size_t report_row_limit(const struct report *report, size_t usual)
{
	return report->top ? (size_t)report->top : report->all ? SIZE_MAX : usual;
}

struct short_text report_offset(const struct report *report, uint64_t time)
{
	struct short_text out;

	snprintf(out.text, sizeof(out.text), "+%.3fs",
		 (double)(time - MIN(time, report->info->start)) / NS_PER_S);
	return out;
}

static const char *cgroup_of(const struct report *report, const struct identity *who)
{
	return string_pool_get(&report->model.strings, who->cgroup);
}

struct label label_group(const struct report *report, struct identity who)
{
	struct label label;

	if (report->grouping == BY_THREAD)
		return label_thread(&who);
	if (report->grouping == BY_PROCESS)
		snprintf(label.text, sizeof(label.text), "%s %d", name_or_unknown(who.process_name.text),
			 who.pid ? who.pid : who.tid);
	else
		snprintf(label.text, sizeof(label.text), "%.600s",
			 name_or_unknown(report->grouping == BY_COMM ? who.comm.text
								     : cgroup_of(report, &who)));
	return label;
}

struct label label_thread_row(const struct report *report, const struct thread_row *row)
{
	struct label label = label_group(report, row->who);
	size_t length = strlen(label.text);

	if (report->grouping == BY_COMM || report->grouping == BY_CGROUP)
		snprintf(label.text + length, sizeof(label.text) - length, " (%u)", row->threads);
	return label;
}

const char *label_heading(const struct report *report)
{
	static const char *const headings[] = { "THREAD", "PROCESS", "NAME (THREADS)", "CGROUP (THREADS)" };

	return headings[report->grouping];
}

static bool is_in_window(const struct report *report, const struct mark *mark)
{
	return mark->start + mark->ns >= report->scope.window.from && mark->start <= report->scope.window.to;
}

static void print_triggers(const struct report *report)
{
	size_t count, seen = 0, limit = report->all ? SIZE_MAX : USUAL_TRIGGERS;
	const struct mark *marks = reader_marks(report->reader, &count);

	for (size_t i = 0; i < count; i++)
		if (is_in_window(report, &marks[i]) && seen++ < limit)
			print_wrapped("Trigger at %s: %s.", report_offset(report, marks[i].start).text,
				      marks[i].text);
	if (seen > limit)
		print_wrapped("(%s more triggers are hidden: --all.)", units_count(seen - limit).text);
}

void report_print_notes(const struct report *report, const struct losses *losses)
{
	print_triggers(report);
	input_flags_print_lacks("this trace", report->info->machine.features, print_wrapped);
	if (losses->events)
		print_wrapped(
			"Warning: %s%s events were lost. Waits and sleeps that overlap a loss count as unknown, and are "
			"blamed on nobody. Record again with a larger buffer (-b).",
			scope_has(&report->scope, FEATURE_UNCOUNTED_LOSS) ? "at least " : "",
			units_count(losses->events).text);
	if (losses->tracepoints)
		print_wrapped("Note: %s other tracepoints were lost, so handlers, system calls and work are "
			      "unknown around them.",
			      units_count(losses->tracepoints).text);
	if (losses->stacks)
		print_wrapped(
			"Warning: %s stacks were lost. Record again with a larger buffer (-b), or take fewer.",
			units_count(losses->stacks).text);
	if (losses->app_events)
		print_wrapped(
			"Warning: instrumented programs dropped %s events, so sections are missing. Give their profiler a larger buffer.",
			units_count(losses->app_events).text);
	if (report->scope.irq_is_upper_bound)
		print_wrapped(
			"Note: irq is only an upper bound here. The schedscope that wrote this trace counted short pauses "
			"between handlers with them, and in those the interrupted thread ran.");
	if (scope_has(&report->scope, FEATURE_OTHERS_HIDDEN))
		print_wrapped(
			"Note: other tasks were hidden (--hide-others), so time behind them counts as unknown.");
	if (losses->gaps)
		print_wrapped("Note: what ran is unknown for %s of CPU time, in %s gap%s from %s to %s.",
			      units_duration(losses->gap_ns).text, units_count(losses->gaps).text,
			      losses->gaps == 1 ? "" : "s", report_offset(report, losses->first_gap).text,
			      report_offset(report, losses->last_gap_end).text);
	ledger_text_print(&report->model.ledger, print_wrapped);
}

void report_print_next(const struct report *report, const char *kind, const struct identity *who,
		       const char *flags)
{
	char tid[32] = "", machine[32] = "";

	if (who)
		snprintf(tid, sizeof(tid), " --tid %d", who->tid);
	if (report->machine > 0)
		snprintf(machine, sizeof(machine), " --machine %d", report->machine);
	print_command("Next: schedscope report %s %s%s%s%s", kind, shell_quote(report->path).text, machine,
		      tid, flags);
}

static void json_lacks(const struct scope *scope, struct json *json)
{
	const char *wakeup_event = scope_has(scope, FEATURE_LATE_WAKEUPS) ? "sched_wakeup" : "sched_waking";

	json_string(json, "wakeup_event",
		    scope_has(scope, FEATURE_NO_WAKEUPS | FEATURE_NO_SCHEDULER) ? NULL : wakeup_event);
	json_bool(json, "irq_is_upper_bound", scope->irq_is_upper_bound);
	json_bool(json, "clock_is_boottime", !scope_has(scope, FEATURE_UNALIGNED_CLOCK));
	json_bool(json, "clock_is_per_cpu", scope_has(scope, FEATURE_PER_CPU_CLOCK));
}

void report_json_begin(const struct report *report, struct json *json, const struct losses *losses)
{
	size_t mark_count;
	const struct mark *marks = reader_marks(report->reader, &mark_count);

	*json = (struct json){ .out = stdout };
	json_begin_object(json, NULL);
	json_uint(json, "trace_start_ns", report->info->start);
	json_uint(json, "duration_ns", report->duration);
	json_uint(json, "lost_events", losses->events);
	json_uint(json, "lost_tracepoints", losses->tracepoints);
	json_uint(json, "lost_stacks", losses->stacks);
	json_uint(json, "lost_app_events", losses->app_events);
	json_uint(json, "lost_ns", losses->gap_ns);
	json_bool(json, "truncated", report->info->truncated);
	json_lacks(&report->scope, json);
	ledger_write_json(&report->model.ledger, json);
	json_begin_array(json, "triggers");
	for (size_t i = 0; i < mark_count; i++) {
		const struct mark *mark = &marks[i];

		if (!is_in_window(report, mark))
			continue;
		json_begin_object(json, NULL);
		json_string(json, "text", mark->text);
		json_int(json, "tid", mark->tid);
		json_uint(json, "start_ns", mark->start - MIN(mark->start, report->info->start));
		json_uint(json, "duration_ns", mark->ns);
		json_end_object(json);
	}
	json_end_array(json);
}

void report_json_end(struct json *json)
{
	json_end_object(json);
	putchar('\n');
}

void report_json_identity(struct json *json, const struct identity *who)
{
	json_int(json, "tid", who->tid);
	json_int(json, "pid", who->pid);
	json_string(json, "comm", who->comm.text);
	if (who->own_tid) {
		json_int(json, "ns_tid", who->own_tid);
		json_int(json, "ns_pid", who->own_pid);
	}
}

static void json_member(const struct report *report, struct json *json, const struct thread_row *row,
			enum grouping grouping)
{
	const struct identity *who = &row->who;

	if (grouping == BY_THREAD)
		report_json_identity(json, who);
	else
		json_uint(json, "threads", row->threads);
	if (grouping == BY_PROCESS)
		json_int(json, "pid", who->pid);
	if (grouping == BY_PROCESS || grouping == BY_COMM)
		json_string(json, "comm", grouping == BY_COMM ? who->comm.text : who->process_name.text);
	else
		json_string(json, "cgroup", cgroup_of(report, who));
}

void report_json_rows(const struct report *report, struct json *json, const struct thread_table *threads,
		      const struct thread_table *groups,
		      void (*stats)(const struct report *report, struct json *json, const void *record))
{
	for (int grouped = 0; grouped <= (groups && report->grouping != BY_THREAD); grouped++) {
		const struct thread_table *table = grouped ? groups : threads;

		json_begin_array(json, grouped ? "groups" : "threads");
		for (size_t i = 0; i < table->count; i++) {
			json_begin_object(json, NULL);
			json_member(report, json, table->rows[i], grouped ? report->grouping : BY_THREAD);
			stats(report, json, table->rows[i]);
			json_end_object(json);
		}
		json_end_array(json);
	}
}
