#include "render/report_json.h"

#include "model/cgroup_name.h"

static void json_lacks(struct json *json, const struct scope *scope)
{
	const char *wakeup_event = scope_has(scope, FEATURE_LATE_WAKEUPS) ? "sched_wakeup" : "sched_waking";

	json_string(json, "wakeup_event",
		    scope_has(scope, FEATURE_NO_WAKEUPS | FEATURE_NO_SCHEDULER) ? NULL : wakeup_event);
	json_bool(json, "irq_is_upper_bound", scope->irq_is_upper_bound);
	json_bool(json, "clock_is_boottime",
		  !scope_has(scope, FEATURE_UNALIGNED_CLOCK | FEATURE_OTHER_CLOCK));
	json_bool(json, "clock_is_per_cpu", scope_has(scope, FEATURE_PER_CPU_CLOCK));
}

static void json_triggers(struct json *json, const struct report *report)
{
	json_begin_array(json, "triggers");
	for (size_t i = 0; i < report->trigger_count; i++) {
		const struct mark *mark = report->triggers[i];

		json_begin_object(json, NULL);
		json_string(json, "text", mark->text);
		json_int(json, "tid", mark->tid);
		json_uint(json, "start_ns", report_since_start(report, mark->start));
		json_uint(json, "duration_ns", mark->ns);
		json_end_object(json);
	}
	json_end_array(json);
}

static void json_times(struct json *json, const struct report *report)
{
	const struct machine_info *machine = report->scope.machine;

	if (machine->realtime)
		json_uint(json, "trace_start_unix_ns", machine_wall_time(machine, report->start));
	json_uint(json, "from_ns", report_since_start(report, report->scope.window.from));
	json_begin_array(json, "missing");
	for (size_t i = 0; i < report->missing.count; i++) {
		struct window stretch = report->missing.items[i];

		json_begin_object(json, NULL);
		json_int(json, "start_ns", (int64_t)(stretch.from - report->start));
		json_uint(json, "duration_ns", stretch.to - stretch.from);
		json_end_object(json);
	}
	json_end_array(json);
}

void report_json_header(struct json *json, const struct report *report)
{
	const struct losses *losses = &report->losses;

	json_uint(json, "trace_start_ns", report->start);
	json_uint(json, "duration_ns", report->duration);
	json_times(json, report);
	json_uint(json, "lost_events", losses->events);
	json_uint(json, "lost_tracepoints", losses->tracepoints);
	json_uint(json, "lost_stacks", losses->stacks);
	json_uint(json, "lost_app_events", losses->app_events);
	json_uint(json, "lost_ns", losses->gap_ns);
	json_bool(json, "truncated", report->is_truncated);
	json_lacks(json, &report->scope);
	ledger_write_json(&report->scope.model->ledger, json);
	json_triggers(json, report);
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

void report_json_cgroup(struct json *json, const struct model *model, const char *path)
{
	struct cgroup_name name = cgroup_name_of(&model->aliases, path);
	struct cgroup_name_parts parts = cgroup_name_parts(&name);

	json_string(json, "cgroup", path);
	for (size_t i = 0; i < ARRAY_SIZE(parts.items); i++)
		if (*parts.items[i].value)
			json_string(json, parts.items[i].key, parts.items[i].value);
}

static void json_row_name(struct json *json, const struct report *report, const struct thread_row *row,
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
		report_json_cgroup(json, report->scope.model,
				   string_pool_get(&report->scope.model->strings, who->cgroup));
}

static void json_rows(struct json *json, const struct report *report, const struct thread_table *table,
		      enum grouping grouping, report_json_stats *stats)
{
	json_begin_array(json, grouping == BY_THREAD ? "threads" : "groups");
	for (size_t i = 0; i < table->count; i++) {
		json_begin_object(json, NULL);
		json_row_name(json, report, table->rows[i], grouping);
		stats(json, report, table->rows[i]);
		json_end_object(json);
	}
	json_end_array(json);
}

void report_json_threads(struct json *json, const struct report *report, const struct thread_table *threads,
			 report_json_stats *stats)
{
	json_rows(json, report, threads, BY_THREAD, stats);
}

void report_json_groups(struct json *json, const struct report *report, const struct thread_table *groups,
			report_json_stats *stats)
{
	if (report->options.grouping != BY_THREAD)
		json_rows(json, report, groups, report->options.grouping, stats);
}
