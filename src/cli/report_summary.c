/* schedscope report summary */
#include "analysis/summary.h"
#include "cli/report.h"
#include "render/stack_text.h"

enum {
	USUAL_ROWS = 20,
	MOST_CPU_ROWS = 16
};

static const char *const sort_keys[SUMMARY_FIGURE_COUNT] = {
	"running", "runnable", "sleeping", "blocked", NULL, NULL, "wakeups", "preemptions", "max",
};

static const char *const json_keys[SUMMARY_FIGURE_COUNT] = {
	"running_ns",	   "runnable_ns", "sleeping_ns", "blocked_ns",	   "unknown_ns",
	"early_wakeup_ns", "wakeups",	  "preemptions", "max_latency_ns",
};

static struct cpu_use total_use(const struct summary *summary, uint32_t *cpus)
{
	struct cpu_use total = { 0 };

	*cpus = 0;
	for (const struct cpu_use *cpu = summary->cpus; cpu < summary->cpus + TRACE_MAX_CPUS; cpu++) {
		for (size_t kind = 0; kind < ARRAY_SIZE(total.ns); kind++)
			total.ns[kind] += cpu->ns[kind];
		total.switches += cpu->switches;
		*cpus += cpu->seen;
	}
	return total;
}

static uint64_t busy_ns(const struct cpu_use *cpu)
{
	return cpu->ns[TASK_THREAD] + cpu->ns[TASK_FILTERED];
}

static void json_stats(const struct report *report, struct json *json, const void *record)
{
	for (size_t figure = 0; figure < SUMMARY_FIGURE_COUNT; figure++)
		json_uint(json, json_keys[figure], summary_figure(record, figure));
}

static void print_json(const struct report *report, const struct summary *summary,
		       const struct thread_table *groups)
{
	struct json json;
	uint32_t cpus;

	report_json_begin(report, &json, &summary->losses);
	json_uint(&json, "switches", total_use(summary, &cpus).switches);
	json_uint(&json, "stacks", summary->losses.kept_stacks.all);
	json_uint(&json, "whole_stacks", summary->losses.kept_stacks.by_ending[ENDING_WHOLE]);
	json_begin_array(&json, "cpus");
	for (const struct cpu_use *cpu = summary->cpus; cpu < summary->cpus + TRACE_MAX_CPUS; cpu++) {
		if (!cpu->seen)
			continue;
		json_begin_object(&json, NULL);
		json_int(&json, "cpu", cpu - summary->cpus);
		json_uint(&json, "busy_ns", busy_ns(cpu));
		json_uint(&json, "filtered_ns", cpu->ns[TASK_FILTERED]);
		json_uint(&json, "idle_ns", cpu->ns[TASK_IDLE]);
		json_uint(&json, "lost_ns", cpu->ns[TASK_LOST]);
		json_uint(&json, "switches", cpu->switches);
		json_end_object(&json);
	}
	json_end_array(&json);
	report_json_rows(report, &json, &summary->threads, groups, json_stats);
	report_json_end(&json);
}

static void print_cpus(const struct report *report, const struct summary *summary)
{
	struct table table = { .out = stdout, .alignment = "lrrrr" };
	uint32_t cpus;
	struct cpu_use total = total_use(summary, &cpus);

	print_wrapped("%s, %u CPU%s, %.1f%% busy, %s switches. Lost: %s.",
		      units_duration(report->duration).text, cpus, cpus == 1 ? "" : "s",
		      percent(busy_ns(&total), report->duration * cpus), units_count(total.switches).text,
		      summary->losses.events ? "some; see below" : "none");
	if (cpus > MOST_CPU_ROWS && !report->all) {
		print_wrapped("(--all shows each CPU.)");
		return;
	}
	table_add_headings(&table, "CPU,BUSY,IDLE,UNKNOWN,SWITCHES");
	for (const struct cpu_use *cpu = summary->cpus; cpu < summary->cpus + TRACE_MAX_CPUS; cpu++) {
		if (!cpu->seen)
			continue;
		table_add(&table, "%td", cpu - summary->cpus);
		table_add(&table, "%.1f%%", percent(busy_ns(cpu), report->duration));
		table_add(&table, "%.1f%%", percent(cpu->ns[TASK_IDLE], report->duration));
		table_add(&table, "%.1f%%", percent(cpu->ns[TASK_LOST], report->duration));
		table_add(&table, "%s", units_count(cpu->switches).text);
	}
	table_print(&table);
}

static void print_rows(const struct report *report, const struct thread_table *rows)
{
	struct table table = { .out = stdout, .alignment = "lrrrrrrr" };
	size_t shown = 0, limit = report_row_limit(report, USUAL_ROWS);

	table_add(&table, "%s", label_heading(report));
	table_add_headings(&table, "RUNNING,RUNNABLE,SLEEPING,BLOCKED,WAKEUPS,PREEMPTED,MAX WAIT");
	for (size_t i = 0; i < rows->count && shown < limit; i++) {
		const uint64_t *stats = ((const struct summary_record *)rows->rows[i])->stats;

		if (!stats[SUMMARY_RUNNING] && !stats[SUMMARY_RUNNABLE] && !report->all && rows->count > 1)
			continue;
		shown++;
		table_add(&table, "%s", label_thread_row(report, rows->rows[i]).text);
		for (size_t figure = SUMMARY_RUNNING; figure <= SUMMARY_BLOCKED; figure++)
			table_add(&table, "%s", units_duration(stats[figure]).text);
		table_add(&table, "%s", units_count(stats[SUMMARY_WAKEUPS]).text);
		table_add(&table, "%s", units_count(stats[SUMMARY_PREEMPTIONS]).text);
		table_add(&table, "%s", units_duration(stats[SUMMARY_MAX_LATENCY]).text);
	}
	table_print(&table);
	if (shown < rows->count)
		print_wrapped("(%s more are hidden: --all.)", units_count(rows->count - shown).text);
}

static void print_text(const struct report *report, const struct summary *summary,
		       const struct thread_table *groups)
{
	print_cpus(report, summary);
	putchar('\n');
	print_rows(report, report->grouping == BY_THREAD ? &summary->threads : groups);
	if (report->grouping == BY_CGROUP && !scope_has(&report->scope, FEATURE_THROTTLING))
		print_wrapped(
			"Note: this trace does not say which cgroup a thread is in; 'schedscope record' does.");
	if (scope_has(&report->scope, FEATURE_ANY_STACKS))
		print_wrapped("Stacks: %s.", stack_counts_line(&summary->losses.kept_stacks).text);
	report_print_notes(report, &summary->losses);
	report_print_next(report, "latency", NULL, "");
}

static int run(struct report *report, struct summary *summary, struct thread_table *groups)
{
	size_t key = SUMMARY_RUNNING;

	if (!report_sort_key(report, sort_keys, ARRAY_SIZE(sort_keys), &key))
		return EXIT_USAGE;
	if (!report_open(report))
		return EXIT_FAILURE;
	summary_begin(summary, &report->scope);
	if (!report_read(report))
		return EXIT_FAILURE;
	thread_table_finish(&summary->threads, true);
	thread_table_sort(&summary->threads, summary_figure, key);
	if (report->grouping != BY_THREAD)
		thread_table_group(&summary->threads, report->grouping, summary_merge, groups);
	thread_table_sort(groups, summary_figure, key);
	if (!report_check(report, &summary->threads))
		return EXIT_FAILURE;
	(report->json ? print_json : print_text)(report, summary, groups);
	return EXIT_SUCCESS;
}

int report_summary(struct report *report)
{
	struct summary summary = { 0 };
	struct thread_table groups = { 0 };
	int status = run(report, &summary, &groups);

	thread_table_release(&summary.threads);
	thread_table_release(&groups);
	return status;
}
