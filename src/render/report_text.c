#include "render/report_text.h"

#include "base/clock.h"
#include "render/lacks.h"
#include "render/ledger_text.h"
#include "render/missing_text.h"

struct short_text report_text_argument(const struct report *report, uint64_t time)
{
	const struct machine_info *machine = report->scope.machine;
	struct short_text out;

	if (report->shows_time_of_day)
		return moment_text(machine_wall_time(machine, time), machine);
	snprintf(out.text, sizeof(out.text), "%.3fs", (double)report_since_start(report, time) / NS_PER_S);
	return out;
}

struct short_text report_text_time(const struct report *report, uint64_t time)
{
	const struct machine_info *machine = report->scope.machine;
	struct short_text out = { "" };

	if (report->shows_time_of_day && report->duration < NS_PER_DAY)
		return moment_time_of_day(machine_wall_time(machine, time), machine);
	APPEND(&out, "%s%s", report->shows_time_of_day ? "" : "+", report_text_argument(report, time).text);
	return out;
}

struct words report_text_inputs(const struct report *report)
{
	struct words all = words_for_shell(report->path);

	for (size_t i = 1; report->paths && report->paths[i]; i++) {
		struct words next = words_for_shell(report->paths[i]);

		if (strlen(all.text) + strlen(next.text) + 1 >= sizeof(all.text))
			return (struct words){ "FILE..." };
		APPEND(&all, " %s", next.text);
	}
	return all;
}

/* Returns the flags that choose the report's window again, if that is by the time of day. */
static struct words window_flags(const struct report *report)
{
	struct window window = report->scope.window;
	struct words flags = { "" };

	if (report->at && report->shows_time_of_day && window.to - report->at < 60 * NS_PER_S) {
		APPEND(&flags, " --at %s", report_text_argument(report, report->at).text);
	} else if (report->at || report->shows_time_of_day) {
		if (window.from > report->start || window.to < UINT64_MAX)
			APPEND(&flags, " --from %s", report_text_argument(report, window.from).text);
		if (window.to < UINT64_MAX)
			APPEND(&flags, " --to %s", report_text_argument(report, window.to).text);
	}
	return flags;
}

static void print_time_covered(FILE *out, const struct report *report)
{
	uint64_t from = report->scope.window.from;

	if (report->shows_time_of_day)
		page_print(out, "This covers %s to %s.", report_text_argument(report, from).text,
			   report_text_argument(report, from + report->duration).text);
	if (report->missing.count && report->shows_time_of_day)
		page_print(out, "%s", missing_text(&report->missing, report->scope.machine).text);
}

void report_text_add_heading(struct table *table, const struct report *report)
{
	static const char *const headings[GROUPING_COUNT] = { "THREAD", "PROCESS", "NAME (THREADS)",
							      "CGROUP (THREADS)" };

	table_add(table, "%s", headings[report->options.grouping]);
}

void report_text_add_name(struct table *table, const struct report *report, const struct thread_row *row)
{
	enum grouping grouping = report->options.grouping;
	struct label label = label_group(report->scope.model, grouping, &row->who);

	if (grouping == BY_COMM || grouping == BY_CGROUP)
		table_add(table, "%s (%u)", label.text, row->threads);
	else
		table_add(table, "%s", label.text);
}

static void print_triggers(FILE *out, const struct report *report)
{
	for (size_t i = 0; i < report->triggers_shown; i++)
		page_print(out, "Trigger at %s: %s.",
			   report_text_time(report, report->triggers[i]->start).text,
			   report->triggers[i]->text);
	if (report->triggers_shown < report->trigger_count)
		page_print(out, "(%s more triggers are hidden: --all.)",
			   units_count(report->trigger_count - report->triggers_shown).text);
}

static void print_losses(FILE *out, const struct report *report)
{
	const struct losses *losses = &report->losses;

	if (losses->events)
		page_print(
			out,
			"Warning: %s%s events were lost. Waits and sleeps that overlap a loss count as unknown, and are "
			"blamed on nobody. Record again with a larger buffer (-b%s).",
			scope_has(&report->scope, FEATURE_UNCOUNTED_LOSS) ? "at least " : "",
			units_count(losses->events).text, report->format_version ? "" : ", or perf's -m");
	if (losses->tracepoints)
		page_print(out,
			   "Note: %s other tracepoints were lost, so handlers, system calls and work are "
			   "unknown around them.",
			   units_count(losses->tracepoints).text);
	if (losses->stacks)
		page_print(
			out,
			"Warning: %s stacks were lost. Record again with a larger buffer (-b), or take fewer.",
			units_count(losses->stacks).text);
	if (losses->app_events)
		page_print(
			out,
			"Warning: instrumented programs dropped %s events, so sections are missing. If their "
			"rings were full, raise the setting 'buffer'; docs/limits.md has the other causes.",
			units_count(losses->app_events).text);
}

void report_text_notes(FILE *out, const struct report *report)
{
	const struct ledger *ledger = &report->scope.model->ledger;
	const struct losses *losses = &report->losses;

	print_time_covered(out, report);
	print_triggers(out, report);
	for (const struct lack *lack = lacks; lack->feature; lack++)
		if (scope_has(&report->scope, lack->feature))
			page_print(out, "%sthis trace%s", lack->before, lack->after);
	print_losses(out, report);
	if (report->scope.irq_is_upper_bound)
		page_print(
			out,
			"Note: irq is only an upper bound here. The schedscope that wrote this trace counted short pauses "
			"between handlers with them, and in those the interrupted thread ran.");
	if (scope_has(&report->scope, FEATURE_OTHERS_HIDDEN))
		page_print(
			out,
			"Note: other tasks were hidden (--hide-others), so time behind them counts as unknown.");
	if (losses->gaps)
		page_print(out, "Note: what ran is unknown for %s of CPU time, in %s gap%s from %s to %s.",
			   units_duration(losses->gap_ns).text, units_count(losses->gaps).text,
			   plural(losses->gaps), report_text_time(report, losses->first_gap).text,
			   report_text_time(report, losses->last_gap_end).text);
	for (enum left_out row = LEFT_OUT_OTHER; row < LEFT_OUT_COUNT; row++)
		if (ledger_get(ledger, row))
			page_print(out, "%s", ledger_text_line(ledger, row).text);
}

void report_text_next(FILE *out, const struct report *report, const char *name, const struct identity *who,
		      const char *flags)
{
	char tid[32] = "", machine[32] = "";

	if (who)
		snprintf(tid, sizeof(tid), " --tid %d", who->tid);
	if (report->machine)
		snprintf(machine, sizeof(machine), " --machine %d", report->machine);
	page_print_whole(out, "Next: schedscope report %s %s%s%s%s%s", name, report_text_inputs(report).text,
			 window_flags(report).text, machine, tid, flags);
}
