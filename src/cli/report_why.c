/* schedscope report why */
#include "analysis/why.h"
#include "base/clock.h"
#include "cli/report_stalls.h"

enum {
	USUAL_ROWS = 10,
	THREADS_EXPLAINED = 3,
	CULPRITS_SHOWN = 4
};

static void json_thread(const struct report *report, struct json *json, const void *row)
{
	const struct why_record *record = row;

	json_uint(json, "long_waits", record->long_waits);
	json_uint(json, "long_wait_ns", record->long_wait_ns);
	json_uint(json, "max_ns", record->worst_wait);
	json_uint(json, "forbidden_idle_ns", record->idle_ns);
	json_breakdown(json, record->breakdown);
	json_activities(report, json, record->activities);
	json_begin_array(json, "blame");
	for (size_t i = 0; i < record->culprits.count; i++) {
		json_begin_object(json, NULL);
		json_string(json, "comm", record->culprits.items[i].comm.text);
		json_uint(json, "threads", record->culprits.items[i].thread_count);
		json_uint(json, "ns", record->culprits.items[i].ns);
		json_end_object(json);
	}
	json_end_array(json);
}

/* Returns how many of the long waits are not among those kept. */
static uint64_t unlisted_waits(const struct report *report, const struct why *why)
{
	uint64_t all = 0, listed = 0;

	for (size_t i = 0; i < why->threads.count; i++)
		all += ((const struct why_record *)why->threads.rows[i])->long_waits;
	for (size_t i = 0; i < why->stalls.count; i++)
		listed += why->stalls.items[i].duration >= report->min;
	return all - MIN(listed, all);
}

static void print_json(const struct report *report, const struct why *why)
{
	struct json json;

	report_json_begin(report, &json, &why->losses);
	json_uint(&json, "unlisted_waits", unlisted_waits(report, why));
	json_begin_array(&json, "waits");
	for (size_t i = 0; i < why->stalls.count; i++) {
		const struct stall *stall = &why->stalls.items[i];

		json_begin_stall(report, &json, stall);
		json_stall_stacks(&json, &why->stack_log.profile, stall);
		json_string(&json, "after", stall->preempted ? "preemption" : "wakeup");
		json_bool(&json, "unfinished", stall->unfinished);
		json_uint(&json, "forbidden_idle_ns", stall->idle_ns);
		if (stall->idle_ns)
			json_uint(&json, "forbidden_idle_cpu", stall->idle_cpu);
		json_end_object(&json);
	}
	json_end_array(&json);
	report_json_rows(report, &json, &why->threads, NULL, json_thread);
	report_json_end(&json);
}

static void add_share(struct table *table, uint64_t ns, uint64_t whole, const char *what)
{
	if (ns < whole / 200 || !ns)
		return;
	table_add(table, "  %s", units_duration(ns).text);
	table_add(table, "%.0f%%", percent(ns, whole));
	table_add(table, "%s", what);
}

static void print_shares(const struct report *report, const struct why_record *record)
{
	const struct culprits *culprits = &record->culprits;
	struct table table = { .out = stdout, .alignment = "rrl", .flexible = 2 };
	const char *cgroup = string_pool_get(&report->model.strings, record->row.who.cgroup);
	uint64_t whole = record->long_wait_ns, rest = culprits->total_ns;
	struct label quota;

	snprintf(quota.text, sizeof(quota.text), "throttled by the CPU quota of cgroup %s, or of a parent",
		 cgroup ? cgroup : "(unknown)");
	add_share(&table, record->breakdown[CAUSE_THROTTLED], whole, quota.text);
	for (size_t i = 0; i < MIN(culprits->count, CULPRITS_SHOWN); i++) {
		add_share(&table, culprits->items[i].ns, whole,
			  label_culprit(&culprits->items[i], &record->row.who).text);
		rest -= culprits->items[i].ns;
	}
	add_share(&table, rest, whole, "other threads");
	add_share(&table, culprits_handler_ns(culprits, record->breakdown), whole,
		  report->scope.irq_is_upper_bound ? "interrupt handlers, at most" : "interrupt handlers");
	add_share(&table, record->breakdown[CAUSE_WAKE_FROM_IDLE], whole, "an idle CPU waking up");
	add_share(&table, record->breakdown[CAUSE_UNKNOWN], whole, "unknown");
	table_print(&table);
}

static void print_activities(const struct report *report, const struct why_record *record)
{
	struct table table = { .out = stdout, .alignment = "rrl", .flexible = 2 };
	struct activity_sums sums = record->activities;

	activity_sums_sort(&sums);
	for (size_t i = 0; i < MIN(sums.count, CULPRITS_SHOWN); i++)
		add_share(&table, sums.items[i].ns, record->long_wait_ns,
			  label_activity(report, &sums.items[i]).text);
	if (table.count)
		print_wrapped("Meanwhile that CPU was in:");
	table_print(&table);
	if (record->worst_wait_khz)
		print_wrapped("It ran at %s MHz when the worst wait ended.",
			      units_count(record->worst_wait_khz / 1000).text);
}

static void print_thread(const struct report *report, const struct why_record *record)
{
	const struct identity *who = &record->row.who;
	char where[32] = "", idle[32] = "Another CPU";

	if (record->cpu >= 0)
		snprintf(where, sizeof(where), " on CPU %d", record->cpu);
	print_wrapped("%s waited %s in %s wait%s of %s or more. Cause: %s%s.", label_thread(who).text,
		      units_duration(record->long_wait_ns).text, units_count(record->long_waits).text,
		      record->long_waits == 1 ? "" : "s", units_duration(report->min).text,
		      cause_name(cause_largest(record->breakdown)), where);
	print_shares(report, record);
	print_activities(report, record);
	if (!record->several_idle_cpus)
		snprintf(idle, sizeof(idle), "CPU %u", record->idle_cpu);
	if (record->idle_ns > record->long_wait_ns / 100)
		print_wrapped("%s was idle for %.0f%% of that time, but %s may run only on CPU %s.", idle,
			      percent(record->idle_ns, record->long_wait_ns), who->comm.text,
			      string_pool_get(&report->model.strings, record->affinity));
	putchar('\n');
}

static void print_waits(const struct report *report, const struct why *why)
{
	bool named = why->threads.count > 1, any_unfinished = false;
	struct table table = { .out = stdout,
			       .alignment = named ? "lrlrlll" : "lrrlll",
			       .flexible = named ? 6 : 5 };

	table_add_headings(&table, named ? "AT,WAIT,THREAD,CPU,AFTER,CAUSE,HELD THE CPU"
					 : "AT,WAIT,CPU,AFTER,CAUSE,HELD THE CPU");
	for (size_t i = 0; i < why->stalls.count && why->stalls.items[i].duration >= report->min; i++) {
		const struct stall *stall = &why->stalls.items[i];

		table_add(&table, "%s", report_offset(report, stall->start).text);
		table_add(&table, "%s%s", stall->unfinished ? ">" : "", units_duration(stall->duration).text);
		if (named)
			table_add(&table, "%s", label_thread(&stall->who).text);
		table_add(&table, "%u", stall->cpu);
		table_add(&table, stall->preempted ? "preempt" : "wakeup");
		table_add(&table, "%s", cause_name(cause_largest(stall->breakdown)));
		if (*stall->section)
			table_add(&table, "[in %.24s] %s", stall->section, label_occupants(stall).text);
		else
			table_add(&table, "%s", label_occupants(stall).text);
		any_unfinished |= stall->unfinished;
	}
	table_print(&table);
	if (any_unfinished)
		print_wrapped("(>: still waiting at the end.)");
	if (unlisted_waits(report, why))
		print_wrapped("(%s shorter waits are not listed: --top.)",
			      units_count(unlisted_waits(report, why)).text);
}

static void print_first_stacks(const struct report *report, const struct why *why)
{
	for (size_t i = 0; i < why->stalls.count && why->stalls.items[i].duration >= report->min; i++) {
		const struct stall *stall = &why->stalls.items[i];

		if (stall->stacks[STACK_CPU] || stall->stacks[STACK_OFF_CPU] || stall->stacks[STACK_WAKER]) {
			print_wrapped("The wait of %s at %s:", label_thread(&stall->who).text,
				      report_offset(report, stall->start).text);
			print_stall_stacks(&why->stack_log.profile, stall);
			return;
		}
	}
}

static void print_missing_data(const struct report *report)
{
	if (!scope_has(&report->scope, FEATURE_THROTTLING))
		print_wrapped(
			"Note: this trace does not record quotas, interrupts or affinity, so such waits show as unknown "
			"or as contention; 'schedscope record' records them.");
	else if (!scope_has(&report->scope, FEATURE_INTERRUPTS))
		print_wrapped(
			"Note: time in interrupts is blamed on the interrupted thread; record without --no-interrupts.");
	if (!scope_has(&report->scope, FEATURE_MIGRATIONS))
		print_wrapped(
			"Note: where a thread waited is unknown if it moved; record sched/sched_migrate_task too.");
}

/* Short waits do not mean that all is well. */
static void print_no_long_waits(const struct report *report, const struct why *why)
{
	const struct why_record *sleeper = NULL,
				*first = why->threads.count ? (const void *)why->threads.rows[0] : NULL;

	for (size_t i = 0; i < why->threads.count; i++) {
		const struct why_record *record = (const void *)why->threads.rows[i];

		if (!sleeper || record->worst_sleep > sleeper->worst_sleep)
			sleeper = record;
	}

	const char *when = scope_has(&report->scope, FEATURE_NO_WAKEUPS) ? " after a preemption" : "";

	if (why->threads.count == 1)
		print_wrapped("%s never waited more than %s for a CPU%s.", label_thread(&first->row.who).text,
			      units_duration(first->worst_wait).text, when);
	else
		print_wrapped("No thread waited more than %s for a CPU%s.",
			      units_duration(first ? first->worst_wait : 0).text, when);
	if (sleeper && sleeper->worst_sleep >= report->min && sleeper->worst_sleep) {
		print_wrapped("But %s slept up to %s before another thread woke it.",
			      label_thread(&sleeper->row.who).text,
			      units_duration(sleeper->worst_sleep).text);
		report_print_next(report, "why", &sleeper->row.who, " --sleeps");
	}
}

static void print_text(const struct report *report, const struct why *why)
{
	size_t delayed = 0;

	for (; delayed < why->threads.count &&
	       ((const struct why_record *)why->threads.rows[delayed])->long_waits;
	     delayed++)
		if (delayed < THREADS_EXPLAINED || report->all)
			print_thread(report, (const void *)why->threads.rows[delayed]);
	if (delayed > THREADS_EXPLAINED && !report->all)
		print_wrapped("(%s more threads waited that long: --all, --tid or --comm.)",
			      units_count(delayed - THREADS_EXPLAINED).text);
	if (!delayed || !why->stalls.count) {
		report_print_notes(report, &why->losses);
		print_no_long_waits(report, why);
		return;
	}
	print_waits(report, why);
	print_first_stacks(report, why);
	print_missing_data(report);
	report_print_notes(report, &why->losses);
	print_cut_command(report, &why->stalls.items[0]);
}

static int run(struct report *report, struct why *why)
{
	if (!report_open(report))
		return EXIT_FAILURE;
	why_begin(why, &report->scope,
		  (struct why_options){ .long_wait = report->min,
					.shortest_stall = report->has_min ? report->min : 0,
					.stall_limit = stalls_to_keep(report, USUAL_ROWS) });
	if (!report_read(report))
		return EXIT_FAILURE;
	why_finish(why);
	stalls_count_left_out(&why->stalls, &report->model.ledger);
	if (!report_check(report, &why->threads))
		return EXIT_FAILURE;
	(report->json ? print_json : print_text)(report, why);
	return EXIT_SUCCESS;
}

int report_why(struct report *report)
{
	struct why why = { 0 };
	int status = run(report, &why);

	why_release(&why);
	return status;
}
