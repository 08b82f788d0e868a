#include "render/delays.h"

#include "base/units.h"
#include "render/findings.h"
#include "render/table.h"
#include "render/words.h"

static void add_delay(struct table *table, const struct accounts *accounts, const struct delay *delay)
{
	const struct wait_thread *thread = delay->thread;
	const char *about = thread->is_estimate ? "about " : "";
	double share = percent(delay->ns, delay->explained_ns);

	table_add(table, "  %s", label_thread(&thread->row.who).text);
	table_add_count(table, thread->long_waits);
	table_add_duration(table, thread->long_wait_ns);
	table_add_duration(table, thread->worst_wait);
	if (delay->has_culprit)
		table_add(table, "%s, %s%.0f%%",
			  party_label_occupant(accounts, &delay->culprit.who, delay->culprit.prio,
					       &thread->row.who)
				  .text,
			  about, share);
	else
		table_add(table, "(%s), %s%.0f%%", cause_name(delay->cause), about, share);
}

static void print_table(FILE *out, const struct delays *delays)
{
	struct table table = table_begin(delays->scope.model, "lrrrL");

	table_add_headings(&table, "Most delayed,waits >1ms,total,worst,mostly behind");
	for (size_t i = 0; i < delays->count; i++)
		add_delay(&table, &delays->waits.accounts, &delays->items[i]);
	table_print(out, &table);
}

static void print_next(FILE *out, const struct delays *delays, const char *path)
{
	struct words file = words_for_shell(path);

	if (scope_has(&delays->scope, FEATURE_ANY_STACKS))
		page_print_whole(out, "Next: schedscope report stacks %s", file.text);
	else if (scope_is_filtered(&delays->scope) && delays->findings.count)
		page_print_whole(out, "Next: schedscope report why %s -p %d", file.text,
				 delays->findings.items[0]->worst.who.pid);
	else
		page_print_whole(out, "Next: schedscope report why %s", file.text);
}

void delays_render_text(FILE *out, const struct delays *delays, const char *path)
{
	const struct model *model = delays->scope.model;
	uint64_t whole = model->now - MIN(delays->scope.window.from, model->now),
		 skipped = model->bypass.total_ns;

	if (skipped)
		page_print(
			out,
			"To stay cheap under this load, the next lines cover only %s of the %s. The trace has it all.",
			units_duration(whole - MIN(skipped, whole)).text, units_duration(whole).text);
	for (size_t i = 0; i < MIN(delays->findings.busy_count, DELAYS_FINDINGS_SHOWN); i++)
		page_print(out, "%s",
			   findings_sentence(&delays->waits.accounts, delays->findings.items[i]).text);
	if (delays->count)
		print_table(out, delays);
	else
		page_print(out, "No %sthread waited 1 ms for a CPU.",
			   scope_is_filtered(&delays->scope) ? "chosen " : "");
	if (path)
		print_next(out, delays, path);
}
