/* schedscope report sections */
#include <math.h>

#include "cli/report.h"
#include "profile/sections.h"

enum {
	USUAL_ROWS = 20
};

enum figure {
	FIGURE_TOTAL,
	FIGURE_SELF,
	FIGURE_COUNT,
	FIGURE_P50,
	FIGURE_P99,
	FIGURE_MAX
};

static const char *const sort_keys[] = { "total", "self", "count", "p50", "p99", "max" };

static uint64_t figure_of(const struct section_sums *sums, size_t figure)
{
	if (figure >= FIGURE_P50)
		return histogram_percentile(&sums->durations, figure == FIGURE_P50   ? 500
							      : figure == FIGURE_P99 ? 990
										     : 1000);
	return figure == FIGURE_TOTAL  ? sums->total_ns
	       : figure == FIGURE_SELF ? sums->self_ns
				       : section_count(sums);
}

static uint64_t unknown_ns(const struct section_sums *sums)
{
	uint64_t left = sums->total_ns;

	for (size_t i = 0; i < SECTION_STATE_COUNT; i++)
		left -= sums->state_ns[i];
	return left;
}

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

static void print_json(const struct report *report, const struct sections *sections)
{
	static const char *const stats[] = { "total_ns", "self_ns", "count", "p50_ns", "p99_ns", "max_ns" };
	static const char *const states[] = { "running_ns", "runnable_ns", "sleeping_ns", "blocked_ns" };
	struct json json;

	report_json_begin(report, &json, &sections->losses);
	json_begin_array(&json, "sections");
	for (size_t i = 0; i < sections->count; i++) {
		const struct section_sums *sums = sections->sums[i];

		json_begin_object(&json, NULL);
		json_string(&json, "name", sums->name);
		for (size_t figure = 0; figure < ARRAY_SIZE(stats); figure++)
			json_uint(&json, stats[figure], figure_of(sums, figure));
		json_uint(&json, "p999_ns", histogram_percentile(&sums->durations, 999));
		json_uint(&json, "partial", sums->partial);
		for (size_t state = 0; state < SECTION_STATE_COUNT; state++)
			json_uint(&json, states[state], sums->state_ns[state]);
		json_uint(&json, "unknown_ns", unknown_ns(sums));
		json_counters(&json, sums);
		json_end_object(&json);
	}
	json_end_array(&json);
	report_json_end(&json);
}

static void add_row(struct table *table, const struct section_sums *sums, bool with_states)
{
	table_add(table, "%s", sums->name);
	table_add(table, "%s%s", units_count(figure_of(sums, FIGURE_COUNT)).text, sums->partial ? "*" : "");
	for (size_t figure = 0; figure <= FIGURE_MAX; figure++)
		if (figure != FIGURE_COUNT)
			table_add(table, "%s",
				  figure < FIGURE_P50 || sums->durations.count
					  ? units_duration(figure_of(sums, figure)).text
					  : "-");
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

static void print_text(const struct report *report, const struct sections *sections)
{
	bool with_states = report->info->has_switches, any_partial = false;
	struct table table = { .out = stdout, .alignment = with_states ? "lrrrrrrrrr" : "lrrrrrr" };
	struct table counters = { .out = stdout, .alignment = "llrrrl" };
	size_t shown = MIN(sections->count, report_row_limit(report, USUAL_ROWS));

	table_add_headings(&table, with_states
					   ? "SECTION,COUNT,TOTAL,SELF,P50,P99,MAX,RUNNING,WAITING,BLOCKED"
					   : "SECTION,COUNT,TOTAL,SELF,P50,P99,MAX");
	for (size_t i = 0; i < shown; i++) {
		add_row(&table, sections->sums[i], with_states);
		add_counter_rows(&counters, sections->sums[i]);
		any_partial |= sections->sums[i]->partial > 0;
	}
	table_print(&table);
	if (any_partial)
		print_wrapped(
			"(*: some were not seen from beginning to end, and are left out of the percentiles.)");
	if (shown < sections->count)
		print_wrapped("(%s more are hidden: --all.)", units_count(sections->count - shown).text);
	if (counters.count)
		putchar('\n');
	table_print(&counters);
	report_print_notes(report, &sections->losses);
	if (with_states)
		report_print_next(report, "why", NULL, "");
}

static int run(struct report *report, struct sections *sections)
{
	size_t key = FIGURE_TOTAL;

	if (!report_sort_key(report, sort_keys, ARRAY_SIZE(sort_keys), &key))
		return EXIT_USAGE;
	if (!report_open(report))
		return EXIT_FAILURE;
	sections_begin(sections, &report->scope);
	if (!report_read(report) || !report_check(report, NULL))
		return EXIT_FAILURE;
	if (!sections->count && !report->json) {
		ui_error(report->info->sections
				 ? "no section of %s matches; leave out --tid, --pid, --comm, --from and --to"
				 : "%s has no sections; a program marks them with <schedscope/instrument.h>",
			 report->path);
		return EXIT_FAILURE;
	}
	sections_sort(sections, figure_of, key);
	(report->json ? print_json : print_text)(report, sections);
	return EXIT_SUCCESS;
}

int report_sections(struct report *report)
{
	struct sections sections = { 0 };
	int status = run(report, &sections);

	sections_release(&sections);
	return status;
}
