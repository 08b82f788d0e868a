#include "render/sections.h"

#include "render/open_line.h"
#include <math.h>

#include "render/report_text.h"

static void json_counters(struct json *json, const struct section_sums *sums)
{
	json_begin_array(json, "counters");
	for (const struct section_counter *counter = sums->counters;
	     counter < sums->counters + sums->counter_count; counter++) {
		struct counter_stats stats = section_counter_stats(counter);

		json_begin_object(json, NULL);
		json_string(json, "name", counter->name);
		json_double(json, "total", stats.total);
		json_double(json, "mean", stats.mean);
		json_double(json, "max", stats.max);
		json_uint(json, "readings", counter->readings);
		json_uint(json, "multiplexed", counter->multiplexed);
		json_uint(json, "missing", counter->missing);
		json_end_object(json);
	}
	json_end_array(json);
}

static void json_section(struct json *json, const struct section_sums *sums)
{
	static const char *const stat_keys[SECTION_STAT_COUNT] = { "total_ns", "self_ns", "count",
								   "p50_ns",   "p99_ns",  "max_ns" };
	static const char *const state_keys[SECTION_STATE_COUNT] = { "running_ns", "runnable_ns",
								     "sleeping_ns", "blocked_ns" };

	json_begin_object(json, NULL);
	json_string(json, "name", sums->name);
	for (size_t stat = 0; stat < SECTION_STAT_COUNT; stat++)
		json_uint(json, stat_keys[stat], section_stat(sums, stat));
	json_uint(json, "p999_ns", histogram_percentile(&sums->durations, 999));
	json_uint(json, "partial", sums->partial);
	for (size_t state = 0; state < SECTION_STATE_COUNT; state++)
		json_uint(json, state_keys[state], sums->state_ns[state]);
	json_uint(json, "unknown_ns", section_unknown_ns(sums));
	json_counters(json, sums);
	json_end_object(json);
}

void sections_render_json(struct json *json, const struct report *report, const void *result)
{
	const struct sections *sections = &((const struct sections_result *)result)->sections;

	json_begin_array(json, "sections");
	for (size_t i = 0; i < sections->count; i++)
		json_section(json, sections->sums[i]);
	json_end_array(json);
}

static void add_row(struct table *table, const struct section_sums *sums, bool with_states)
{
	table_add(table, "%s", sums->name);
	table_add(table, "%s%s", units_count(section_count(sums)).text, sums->partial ? "*" : "");
	table_add_duration(table, sums->total_ns);
	table_add_duration(table, sums->self_ns);
	for (size_t stat = SECTION_P50; stat <= SECTION_MAX; stat++)
		table_add(table, "%s",
			  sums->durations.count ? units_duration(section_stat(sums, stat)).text : "-");
	if (!with_states)
		return;
	table_add(table, "%.0f%%", percent(sums->state_ns[SECTION_RUNNING], sums->total_ns));
	table_add(table, "%.0f%%", percent(sums->state_ns[SECTION_RUNNABLE], sums->total_ns));
	table_add(
		table, "%.0f%%",
		percent(sums->state_ns[SECTION_SLEEPING] + sums->state_ns[SECTION_BLOCKED], sums->total_ns));
}

static void add_number(struct table *table, double number, int decimals)
{
	if (isnan(number))
		table_add(table, "-");
	else
		table_add(table, "%.*f", decimals, number);
}

static void add_counter_rows(struct table *table, const struct section_sums *sums)
{
	for (const struct section_counter *counter = sums->counters;
	     counter < sums->counters + sums->counter_count; counter++) {
		struct counter_stats stats = section_counter_stats(counter);

		if (!table->count)
			table_add_headings(table, "SECTION,COUNTER,TOTAL,MEAN,MAX,NOTE");
		table_add(table, "%s", sums->name);
		table_add(table, "%s", counter->name);
		add_number(table, stats.total, 0);
		add_number(table, stats.mean, 1);
		add_number(table, stats.max, 0);
		if (counter->missing || counter->multiplexed)
			table_add(
				table, "%s in %s", counter->missing ? "missing" : "multiplexed",
				units_count(counter->missing ? counter->missing : counter->multiplexed).text);
		else
			table_add(table, "%s", "");
	}
}

void sections_render_text(FILE *out, const struct report *report, const void *result)
{
	const struct sections *sections = &((const struct sections_result *)result)->sections;
	size_t shown = ((const struct sections_result *)result)->shown;
	bool with_states = report->has_switches, any_partial = false;
	struct table table = table_begin(report->scope.model, with_states ? "lrrrrrrrrr" : "lrrrrrr");
	struct table counters = table_begin(report->scope.model, "llrrrl");

	table_add_headings(&table, with_states
					   ? "SECTION,COUNT,TOTAL,SELF,P50,P99,MAX,RUNNING,WAITING,BLOCKED"
					   : "SECTION,COUNT,TOTAL,SELF,P50,P99,MAX");
	for (size_t i = 0; i < shown; i++) {
		add_row(&table, sections->sums[i], with_states);
		add_counter_rows(&counters, sections->sums[i]);
		any_partial |= sections->sums[i]->partial > 0;
	}
	table_print(out, &table);
	if (any_partial)
		page_print(
			out,
			"(*: some were not seen from beginning to end, and are left out of the percentiles.)");
	if (shown < sections->count)
		page_print(out, "(%s more are hidden: --all.)", units_count(sections->count - shown).text);
	if (counters.count)
		fputc('\n', out);
	table_print(out, &counters);
	report_text_notes(out, report);
	if (with_states && shown) {
		struct words flags = { " --section " };

		APPEND(&flags, "%s", words_for_shell(sections->sums[0]->name).text);
		report_text_next(out, report, "why", NULL, flags.text);
	}
	open_line_print(out, report, shown ? sections->sums[0]->longest_start : 0,
			shown ? sections->sums[0]->longest_tid : 0);
}
