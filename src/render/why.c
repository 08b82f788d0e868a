#include "render/why.h"

#include "render/stalls.h"

enum {
	CULPRITS_SHOWN = 4,
	ACTIVITIES_SHOWN = 4
};

static void json_thread(struct json *json, const struct report *report, const void *pointer)
{
	const struct why_row *row = pointer;

	json_uint(json, "long_waits", row->long_waits);
	json_uint(json, "long_wait_ns", row->long_wait_ns);
	json_uint(json, "max_ns", row->worst_wait);
	json_uint(json, "forbidden_idle_ns", row->idle_ns);
	json_breakdown(json, row->breakdown);
	json_activities(json, report, &row->activities);
	json_begin_array(json, "blame");
	for (size_t i = 0; i < row->culprits.count; i++) {
		json_begin_object(json, NULL);
		json_string(json, "comm", row->culprits.items[i].comm.text);
		json_uint(json, "threads", row->culprits.items[i].thread_count);
		json_uint(json, "ns", row->culprits.items[i].ns);
		json_end_object(json);
	}
	json_end_array(json);
}

void why_render_json(struct json *json, const struct report *report, const void *result)
{
	const struct why_result *found = result;
	const struct why *why = &found->why;

	json_uint(json, "unlisted_waits", found->unlisted_waits);
	json_begin_array(json, "waits");
	for (size_t i = 0; i < why->stalls.count; i++) {
		const struct stall *stall = &why->stalls.items[i];

		json_begin_object(json, NULL);
		json_stall(json, report, &why->stack_log.profile, stall);
		json_string(json, "after", stall->preempted ? "preemption" : "wakeup");
		json_bool(json, "unfinished", stall->unfinished);
		json_uint(json, "forbidden_idle_ns", stall->idle_ns);
		if (stall->idle_ns)
			json_uint(json, "forbidden_idle_cpu", stall->idle_cpu);
		json_end_object(json);
	}
	json_end_array(json);
	report_json_threads(json, report, &why->threads, json_thread);
}

/* A share below half a percent gets no row. */
static void add_share(struct table *table, uint64_t ns, uint64_t whole, const char *what)
{
	if (ns < whole / 200 || !ns)
		return;
	table_add(table, "  %s", units_duration(ns).text);
	table_add(table, "%.0f%%", percent(ns, whole));
	table_add(table, "%s", what);
}

static void print_shares(FILE *out, const struct report *report, const struct why_row *row)
{
	const struct culprits *culprits = &row->culprits;
	struct table table = table_begin(report->scope.model, "rrL");
	const char *cgroup = string_pool_get(&report->scope.model->strings, row->thread.who.cgroup);
	uint64_t whole = row->long_wait_ns, rest = culprits->total_ns;
	struct label quota;

	snprintf(quota.text, sizeof(quota.text), "throttled by the CPU quota of cgroup %s, or of a parent",
		 cgroup ? cgroup : "(unknown)");
	add_share(&table, row->breakdown[CAUSE_THROTTLED], whole, quota.text);
	for (size_t i = 0; i < MIN(culprits->count, CULPRITS_SHOWN); i++) {
		add_share(&table, culprits->items[i].ns, whole,
			  label_culprit(&culprits->items[i], &row->thread.who).text);
		rest -= culprits->items[i].ns;
	}
	add_share(&table, rest, whole, "other threads");
	add_share(&table, culprits_handler_ns(culprits, row->breakdown), whole,
		  report->scope.irq_is_upper_bound ? "interrupt handlers, at most" : "interrupt handlers");
	add_share(&table, row->breakdown[CAUSE_WAKE_FROM_IDLE], whole, "an idle CPU waking up");
	add_share(&table, row->breakdown[CAUSE_UNKNOWN], whole, "unknown");
	table_print(out, &table);
}

static void print_activities(FILE *out, const struct report *report, const struct why_row *row)
{
	struct table table = table_begin(report->scope.model, "rrL");
	const struct activity_sums *sums = &row->activities;

	for (size_t i = 0; i < MIN(sums->count, ACTIVITIES_SHOWN); i++)
		add_share(&table, sums->items[i].ns, row->long_wait_ns,
			  label_activity(report, &sums->items[i]).text);
	if (table.count)
		page_print(out, "Meanwhile that CPU was in:");
	table_print(out, &table);
	if (row->worst_wait_khz)
		page_print(out, "It ran at %s MHz when the worst wait ended.",
			   units_count(row->worst_wait_khz / 1000).text);
}

static void print_thread(FILE *out, const struct report *report, const struct why_row *row)
{
	const struct identity *who = &row->thread.who;
	char where[32] = "", idle[32] = "Another CPU";

	if (row->cpu >= 0)
		snprintf(where, sizeof(where), " on CPU %d", row->cpu);
	page_print(out, "%s waited %s in %s wait%s of %s or more. Cause: %s%s.", label_thread(who).text,
		   units_duration(row->long_wait_ns).text, units_count(row->long_waits).text,
		   plural(row->long_waits), units_duration(report->options.min).text,
		   cause_name(cause_largest(row->breakdown)), where);
	print_shares(out, report, row);
	print_activities(out, report, row);
	if (!row->several_idle_cpus)
		snprintf(idle, sizeof(idle), "CPU %u", row->idle_cpu);
	if (row->idle_ns > row->long_wait_ns / 100)
		page_print(out, "%s was idle for %.0f%% of that time, but %s may run only on CPU %s.", idle,
			   percent(row->idle_ns, row->long_wait_ns), who->comm.text,
			   string_pool_get(&report->scope.model->strings, row->affinity));
	fputc('\n', out);
}

/* Returns a text such as "batch-job x3 12.5 ms, others 0.1 ms". */
static struct label label_occupancy(const struct occupancy *occupancy, const struct identity *waiter)
{
	struct label label = { "" };

	if (occupancy->handler_ns)
		APPEND(&label, "interrupts %s", units_duration(occupancy->handler_ns).text);
	for (size_t i = 0; i < occupancy->name_count; i++) {
		const struct occupancy_name *name = &occupancy->names[i];

		APPEND(&label, "%s%s", *label.text ? ", " : "", name->comm.text);
		if (name->thread_count > 1)
			APPEND(&label, " x%u%s", name->thread_count, name->more_threads ? "+" : "");
		else if (strcmp(name->comm.text, waiter->comm.text) == 0)
			APPEND(&label, " %d", name->first_tid);
		APPEND(&label, " %s", units_duration(name->ns).text);
	}
	if (occupancy->other_ns)
		APPEND(&label, ", others %s", units_duration(occupancy->other_ns).text);
	return *label.text ? label : (struct label){ "-" };
}

static void print_waits(FILE *out, const struct report *report, const struct why_result *found)
{
	bool named = found->why.threads.count > 1, any_unfinished = false;
	struct table table = table_begin(report->scope.model, named ? "lrlrllL" : "lrrllL");

	table_add_headings(&table, named ? "AT,WAIT,THREAD,CPU,AFTER,CAUSE,HELD THE CPU"
					 : "AT,WAIT,CPU,AFTER,CAUSE,HELD THE CPU");
	for (size_t i = 0; i < found->waits_shown; i++) {
		const struct stall *stall = &found->why.stalls.items[i];
		struct label occupancy = label_occupancy(&found->occupancies[i], &stall->who);

		table_add(&table, "%s", report_text_time(report, stall->start).text);
		table_add(&table, "%s%s", stall->unfinished ? ">" : "", units_duration(stall->duration).text);
		if (named)
			table_add(&table, "%s", label_thread(&stall->who).text);
		table_add(&table, "%u", stall->cpu);
		table_add(&table, stall->preempted ? "preempt" : "wakeup");
		table_add(&table, "%s", cause_name(cause_largest(stall->breakdown)));
		if (*stall->section)
			table_add(&table, "[in %.24s] %s", stall->section, occupancy.text);
		else
			table_add(&table, "%s", occupancy.text);
		any_unfinished |= stall->unfinished;
	}
	table_print(out, &table);
	if (any_unfinished)
		page_print(out, "(>: still waiting at the end.)");
	if (found->unlisted_waits)
		page_print(out, "(%s shorter waits are not listed: --top.)",
			   units_count(found->unlisted_waits).text);
}

static void print_missing_data(FILE *out, const struct report *report)
{
	if (!scope_has(&report->scope, FEATURE_THROTTLING))
		page_print(
			out,
			"Note: this trace does not record quotas, interrupts or affinity, so such waits show as unknown "
			"or as contention; 'schedscope record' records them.");
	else if (!scope_has(&report->scope, FEATURE_INTERRUPTS))
		page_print(
			out,
			"Note: time in interrupts is blamed on the interrupted thread; record without --no-interrupts.");
	if (!scope_has(&report->scope, FEATURE_MIGRATIONS))
		page_print(
			out,
			"Note: where a thread waited is unknown if it moved; record sched/sched_migrate_task too.");
}

/* Short waits do not mean that all is well, so this points to a long sleep if there was one. */
static void print_no_long_waits(FILE *out, const struct report *report, const struct why_result *found)
{
	const struct why_row *first = found->why.threads.count ? why_row_at(&found->why, 0) : NULL;
	const char *when = scope_has(&report->scope, FEATURE_NO_WAKEUPS) ? " after a preemption" : "";
	struct short_text longest = units_duration(first ? first->worst_wait : 0);
	const struct why_row *sleeper = found->sleeper;

	if (found->why.threads.count == 1)
		page_print(out, "%s never waited more than %s for a CPU%s.",
			   label_thread(&first->thread.who).text, longest.text, when);
	else
		page_print(out, "No thread waited more than %s for a CPU%s.", longest.text, when);
	if (!sleeper)
		return;
	page_print(out, "But %s slept up to %s before another thread woke it.",
		   label_thread(&sleeper->thread.who).text, units_duration(sleeper->worst_sleep).text);
	report_text_next(out, report, "why", &sleeper->thread.who, " --sleeps");
}

void why_render_text(FILE *out, const struct report *report, const void *result)
{
	const struct why_result *found = result;
	const struct why *why = &found->why;

	for (size_t i = 0; i < found->threads_shown; i++)
		print_thread(out, report, why_row_at(why, i));
	if (found->threads_shown < found->delayed_threads)
		page_print(out, "(%s more threads waited that long: --all, --tid or --comm.)",
			   units_count(found->delayed_threads - found->threads_shown).text);
	if (!found->delayed_threads || !why->stalls.count) {
		report_text_notes(out, report);
		print_no_long_waits(out, report, found);
		return;
	}
	print_waits(out, report, found);
	if (found->with_stacks) {
		page_print(out, "The wait of %s at %s:", label_thread(&found->with_stacks->who).text,
			   report_text_time(report, found->with_stacks->start).text);
		print_stall_stacks(out, &why->stack_log.profile, found->with_stacks);
	}
	print_missing_data(out, report);
	report_text_notes(out, report);
	print_cut_command(out, report, &why->stalls.items[0]);
}
