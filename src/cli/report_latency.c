/* schedscope report latency */
#include <string.h>

#include "analysis/latency.h"
#include "cli/report.h"

enum {
	USUAL_ROWS = 20,
	BAR_WIDTH = 40,
	OCTAVES = 63,
	FIRST_OCTAVE = 9
};

static const char *const sort_keys[LATENCY_FIGURE_COUNT] = { "waits", "total", "p50", "p99", "p999", "max" };
static const char *const json_keys[LATENCY_FIGURE_COUNT] = { "waits",  "total_ns", "p50_ns",
							     "p99_ns", "p999_ns",  "max_ns" };

static void json_waits(struct json *json, const struct histogram *waits)
{
	for (enum latency_figure figure = 0; figure < LATENCY_FIGURE_COUNT; figure++)
		json_uint(json, json_keys[figure], latency_of(waits, figure));
}

static void json_stats(const struct report *report, struct json *json, const void *row)
{
	const struct latency_record *record = row;

	json_waits(json, &record->waits[WAIT_ANY]);
	json_uint(json, "long_waits", record->long_waits);
	if (record->waits[WAIT_ANY].count)
		json_uint(json, "worst_start_ns",
			  record->worst_start - MIN(record->worst_start, report->info->start));
	for (enum wait_kind kind = 0; kind < WAIT_ANY; kind++) {
		json_begin_object(json, kind == WAIT_AFTER_WAKEUP ? "after_wakeup" : "after_preemption");
		json_waits(json, &record->waits[kind]);
		json_end_object(json);
	}
}

static void print_json(const struct report *report, const struct latency *latency,
		       const struct thread_table *groups, const struct latency_record *total)
{
	struct json json;

	report_json_begin(report, &json, &latency->losses);
	json_begin_array(&json, "histogram");
	for (uint32_t power = 0; power < OCTAVES; power++) {
		if (!histogram_octave(&total->waits[WAIT_ANY], power))
			continue;
		json_begin_object(&json, NULL);
		json_uint(&json, "below_ns", UINT64_C(2) << power);
		json_uint(&json, "after_wakeup", histogram_octave(&total->waits[WAIT_AFTER_WAKEUP], power));
		json_uint(&json, "after_preemption",
			  histogram_octave(&total->waits[WAIT_AFTER_PREEMPTION], power));
		json_end_object(&json);
	}
	json_end_array(&json);
	report_json_rows(report, &json, &latency->threads, groups, json_stats);
	report_json_end(&json);
}

static void add_percentiles(struct table *table, const struct histogram *waits)
{
	static const uint64_t fewest[] = {
		[LATENCY_P50] = 1, [LATENCY_P99] = 100, [LATENCY_P999] = 1000, [LATENCY_MAX] = 1
	};

	table_add(table, "%s", units_count(waits->count).text);
	for (enum latency_figure figure = LATENCY_P50; figure <= LATENCY_MAX; figure++)
		table_add(table, "%s",
			  waits->count < fewest[figure] ? "-"
							: units_duration(latency_of(waits, figure)).text);
	table_add(table, "%s", units_duration(waits->total).text);
}

static void print_rows(const struct report *report, const struct thread_table *rows, bool any_long)
{
	struct table table = { .out = stdout, .alignment = "lrrrrrrrr" };
	size_t shown = 0, limit = report_row_limit(report, USUAL_ROWS);

	table_add(&table, "%s", label_heading(report));
	table_add_headings(&table, "WAITS,p50,p99,p99.9,MAX,TOTAL,LONG,WORST AT");
	for (size_t i = 0; i < rows->count && shown < limit; i++) {
		const struct latency_record *record = (const void *)rows->rows[i];

		if (!report->all &&
		    (!record->waits[WAIT_ANY].count || (any_long && !record->long_waits && !report->top)))
			continue;
		shown++;
		table_add(&table, "%s", label_thread_row(report, &record->row).text);
		add_percentiles(&table, &record->waits[WAIT_ANY]);
		table_add(&table, "%s", units_count(record->long_waits).text);
		table_add(&table, "%s",
			  record->waits[WAIT_ANY].count ? report_offset(report, record->worst_start).text
							: "-");
	}
	table_print(&table);
	print_wrapped("(LONG: waits of %s or more. -: too few waits to tell.%s)",
		      units_duration(report->min).text,
		      shown < rows->count ? " Others are hidden: --all." : "");
}

static void print_kinds(const struct latency_record *total)
{
	struct table table = { .out = stdout, .alignment = "lrrrrrr" };

	table_add_headings(&table, "ALL TOGETHER,WAITS,p50,p99,p99.9,MAX,TOTAL");
	for (enum wait_kind kind = 0; kind < WAIT_ANY; kind++) {
		table_add(&table, kind == WAIT_AFTER_WAKEUP ? "after a wakeup" : "after a preemption");
		add_percentiles(&table, &total->waits[kind]);
	}
	table_print(&table);
}

/* The first row takes in everything below a microsecond. */
static uint64_t count_in_row(const struct histogram *waits, uint32_t row)
{
	uint64_t count = 0;

	for (uint32_t power = row == FIRST_OCTAVE ? 0 : row; power <= row; power++)
		count += histogram_octave(waits, power);
	return count;
}

static void print_histogram(const struct latency_record *total)
{
	struct table table = { .out = stdout, .alignment = "rrrl" };
	uint64_t most = 0, seen = 0;
	char bar[BAR_WIDTH];

	memset(bar, '#', sizeof(bar));
	for (uint32_t row = FIRST_OCTAVE; row < OCTAVES; row++)
		most = MAX(most, count_in_row(&total->waits[WAIT_ANY], row));
	table_add_headings(&table, "UNDER,WAKEUP,PREEMPTION,");
	for (uint32_t row = FIRST_OCTAVE; most && row < OCTAVES && seen < total->waits[WAIT_ANY].count;
	     row++) {
		uint64_t count = count_in_row(&total->waits[WAIT_ANY], row);

		seen += count;
		if (!seen)
			continue;
		table_add(&table, "%s", units_duration(UINT64_C(2) << row).text);
		for (enum wait_kind kind = 0; kind < WAIT_ANY; kind++)
			table_add(&table, "%s", units_count(count_in_row(&total->waits[kind], row)).text);
		table_add(&table, "%.*s", (int)howmany(count * BAR_WIDTH, most), bar);
	}
	table_print(&table);
}

static void print_timeline(const struct report *report, const struct latency *latency, uint64_t worst)
{
	char strip[TIMELINE_SLOTS + 1] = "";

	for (size_t i = 0; i < TIMELINE_SLOTS && i * latency->slot_ns < report->duration; i++)
		strip[i] = (char)(!latency->timeline[i]		      ? '.'
				  : latency->timeline[i] >= worst / 2 ? '#'
								      : '+');
	print_wrapped("Long waits over time, %s a mark (#: at least half the worst):",
		      units_duration(latency->slot_ns).text);
	print_wrapped("  %s", strip);
}

static void print_text(const struct report *report, const struct latency *latency,
		       const struct thread_table *groups, const struct latency_record *total)
{
	print_wrapped("Time runnable but not running%s, over %s.",
		      scope_has(&report->scope, FEATURE_NO_WAKEUPS) ? " after a preemption" : "",
		      units_duration(report->duration).text);
	print_rows(report, report->grouping == BY_THREAD ? &latency->threads : groups, total->long_waits);
	if (total->waits[WAIT_ANY].count) {
		putchar('\n');
		print_kinds(total);
		putchar('\n');
		print_histogram(total);
		putchar('\n');
	}
	if (total->long_waits)
		print_timeline(report, latency, total->worst);
	report_print_notes(report, &latency->losses);
	if (latency->threads.count)
		report_print_next(report, "why", &latency->threads.rows[0]->who, "");
}

static int run(struct report *report, struct latency *latency, struct thread_table *groups,
	       struct latency_record *total)
{
	size_t key = LATENCY_MAX;

	if (!report_sort_key(report, sort_keys, ARRAY_SIZE(sort_keys), &key))
		return EXIT_USAGE;
	if (!report_open(report))
		return EXIT_FAILURE;
	latency_begin(latency, &report->scope, report->min);
	if (!report_read(report))
		return EXIT_FAILURE;
	latency_finish(latency);
	thread_table_sort(&latency->threads, latency_figure, key);
	if (report->grouping != BY_THREAD)
		thread_table_group(&latency->threads, report->grouping, latency_merge, groups);
	thread_table_sort(groups, latency_figure, key);
	for (size_t i = 0; i < latency->threads.count; i++)
		report->scope.model->out_of_memory |= !latency_merge(total, latency->threads.rows[i]);
	if (!report_check(report, &latency->threads))
		return EXIT_FAILURE;
	(report->json ? print_json : print_text)(report, latency, groups, total);
	return EXIT_SUCCESS;
}

int report_latency(struct report *report)
{
	struct latency latency = { 0 };
	struct latency_record total = { 0 };
	struct thread_table groups = { 0 };
	int status = run(report, &latency, &groups, &total);

	thread_table_release(&latency.threads);
	thread_table_release(&groups);
	for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++)
		histogram_release(&total.waits[kind]);
	return status;
}
