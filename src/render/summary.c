#include "render/summary.h"

#include "render/open_line.h"
#include "render/report_json.h"
#include "render/report_text.h"
#include "render/stack_text.h"

static const char *const json_keys[SUMMARY_STAT_COUNT] = {
	[SUMMARY_RUNNING] = "running_ns",
	[SUMMARY_RUNNABLE] = "runnable_ns",
	[SUMMARY_SLEEPING] = "sleeping_ns",
	[SUMMARY_BLOCKED] = "blocked_ns",
	[SUMMARY_UNKNOWN] = "unknown_ns",
	[SUMMARY_EARLY_WAKEUP] = "early_wakeup_ns",
	[SUMMARY_WAKEUPS] = "wakeups",
	[SUMMARY_PREEMPTIONS] = "preemptions",
	[SUMMARY_MAX_LATENCY] = "max_latency_ns",
};

static void json_stats(struct json *json, const struct report *report, const void *row)
{
	for (size_t stat = 0; stat < SUMMARY_STAT_COUNT; stat++)
		json_uint(json, json_keys[stat], ((const struct summary_row *)row)->stats[stat]);
}

static void json_cpus(struct json *json, const struct summary_result *summary)
{
	json_begin_array(json, "cpus");
	for (const struct cpu_use *cpu = summary->cpus; cpu < summary->cpus + TRACE_MAX_CPUS; cpu++) {
		if (!cpu->seen)
			continue;
		json_begin_object(json, NULL);
		json_int(json, "cpu", cpu - summary->cpus);
		json_uint(json, "busy_ns", cpu_use_busy_ns(cpu));
		json_uint(json, "filtered_ns", cpu->ns[TASK_FILTERED]);
		json_uint(json, "idle_ns", cpu->ns[TASK_IDLE]);
		json_uint(json, "lost_ns", cpu->ns[TASK_LOST]);
		json_uint(json, "switches", cpu->switches);
		json_end_object(json);
	}
	json_end_array(json);
}

void summary_render_json(struct json *json, const struct report *report, const void *result)
{
	const struct summary_result *summary = result;

	json_uint(json, "switches", summary->all_cpus.switches);
	json_uint(json, "stacks", report->losses.kept_stacks.all);
	json_uint(json, "whole_stacks", report->losses.kept_stacks.by_ending[ENDING_WHOLE]);
	json_cpus(json, summary);
	report_json_threads(json, report, &summary->threads, json_stats);
	report_json_groups(json, report, &summary->ranking.groups, json_stats);
}

static void print_cpus(FILE *out, const struct report *report, const struct summary_result *summary)
{
	struct table table = table_begin(report->scope.model, "lrrrr");

	table_add_headings(&table, "CPU,BUSY,IDLE,UNKNOWN,SWITCHES");
	for (const struct cpu_use *cpu = summary->cpus; cpu < summary->cpus + TRACE_MAX_CPUS; cpu++) {
		if (!cpu->seen)
			continue;
		table_add(&table, "%td", cpu - summary->cpus);
		table_add(&table, "%.1f%%", percent(cpu_use_busy_ns(cpu), report->duration));
		table_add(&table, "%.1f%%", percent(cpu->ns[TASK_IDLE], report->duration));
		table_add(&table, "%.1f%%", percent(cpu->ns[TASK_LOST], report->duration));
		table_add_count(&table, cpu->switches);
	}
	table_print(out, &table);
}

static void print_rows(FILE *out, const struct report *report, const struct ranking *ranking)
{
	struct table table = table_begin(report->scope.model, "lrrrrrrr");

	report_text_add_heading(&table, report);
	table_add_headings(&table, "RUNNING,RUNNABLE,SLEEPING,BLOCKED,WAKEUPS,PREEMPTED,MAX WAIT");
	for (size_t i = 0; i < ranking->shown_count; i++) {
		const struct summary_row *row = (const struct summary_row *)ranking->shown[i];

		report_text_add_name(&table, report, &row->thread);
		for (size_t stat = SUMMARY_RUNNING; stat <= SUMMARY_BLOCKED; stat++)
			table_add_duration(&table, row->stats[stat]);
		table_add_count(&table, row->stats[SUMMARY_WAKEUPS]);
		table_add_count(&table, row->stats[SUMMARY_PREEMPTIONS]);
		table_add_duration(&table, row->stats[SUMMARY_MAX_LATENCY]);
	}
	table_print(out, &table);
	if (ranking->hidden_count)
		page_print(out, "(%s more are hidden: --all.)", units_count(ranking->hidden_count).text);
}

void summary_render_text(FILE *out, const struct report *report, const void *result)
{
	const struct summary_result *summary = result;

	page_print(
		out, "%s, %u CPU%s, %.1f%% busy, %s switches. Lost: %s.",
		units_duration(report_recorded_ns(report)).text, summary->cpu_count,
		plural(summary->cpu_count),
		percent(cpu_use_busy_ns(&summary->all_cpus), report_recorded_ns(report) * summary->cpu_count),
		units_count(summary->all_cpus.switches).text,
		report->losses.events ? "some; see below" : "none");
	if (summary->shows_each_cpu)
		print_cpus(out, report, summary);
	else
		page_print(out, "(--all shows each CPU.)");
	fputc('\n', out);
	print_rows(out, report, &summary->ranking);
	if (report->options.grouping == BY_CGROUP && !scope_has(&report->scope, FEATURE_THROTTLING))
		page_print(
			out,
			"Note: this trace does not say which cgroup a thread is in; 'schedscope record' does.");
	if (scope_has(&report->scope, FEATURE_ANY_STACKS))
		page_print(out, "Stacks: %s.", stack_counts_line(&report->losses.kept_stacks).text);
	report_text_notes(out, report);
	report_text_next(out, report, "latency", NULL, "");
	open_line_print(out, report, 0, 0);
}
