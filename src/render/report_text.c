#include "render/report_text.h"

#include "base/clock.h"
#include "render/lacks.h"
#include "render/ledger_text.h"
#include "render/words.h"

struct short_text report_text_time(const struct report *report, uint64_t time)
{
	struct short_text out;

	snprintf(out.text, sizeof(out.text), "+%.3fs", (double)report_since_start(report, time) / NS_PER_S);
	return out;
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
			"blamed on nobody. Record again with a larger buffer (-b).",
			scope_has(&report->scope, FEATURE_UNCOUNTED_LOSS) ? "at least " : "",
			units_count(losses->events).text);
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
	page_print_whole(out, "Next: schedscope report %s %s%s%s%s", name, words_for_shell(report->path).text,
			 machine, tid, flags);
}
