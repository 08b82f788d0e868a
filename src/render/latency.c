#include "render/latency.h"

#include "render/open_line.h"
#include "render/report_json.h"
#include "render/report_text.h"

enum {
	BAR_WIDTH = 40,
	OCTAVES = 63,
	FIRST_OCTAVE = 9
};

static const char *const json_keys[LATENCY_STAT_COUNT] = {
	[LATENCY_WAITS] = "waits", [LATENCY_TOTAL] = "total_ns", [LATENCY_P50] = "p50_ns",
	[LATENCY_P99] = "p99_ns",  [LATENCY_P999] = "p999_ns",	 [LATENCY_MAX] = "max_ns",
};

static void json_waits(struct json *json, const struct histogram *waits)
{
	for (enum latency_stat stat = 0; stat < LATENCY_STAT_COUNT; stat++)
		json_uint(json, json_keys[stat], latency_of(waits, stat));
}

static void json_stats(struct json *json, const struct report *report, const void *pointer)
{
	const struct latency_row *row = pointer;

	json_waits(json, &row->waits[WAIT_ANY]);
	json_uint(json, "long_waits", row->long_waits);
	if (row->waits[WAIT_ANY].count)
		json_uint(json, "worst_start_ns", report_since_start(report, row->worst_start));
	for (enum wait_kind kind = 0; kind < WAIT_ANY; kind++) {
		json_begin_object(json, kind == WAIT_AFTER_WAKEUP ? "after_wakeup" : "after_preemption");
		json_waits(json, &row->waits[kind]);
		json_end_object(json);
	}
}

void latency_render_json(struct json *json, const struct report *report, const void *result)
{
	const struct latency_result *latency = result;
	const struct latency_row *total = &latency->total;

	json_begin_array(json, "histogram");
	for (uint32_t power = 0; power < OCTAVES; power++) {
		if (!histogram_octave(&total->waits[WAIT_ANY], power))
			continue;
		json_begin_object(json, NULL);
		json_uint(json, "below_ns", UINT64_C(2) << power);
		json_uint(json, "after_wakeup", histogram_octave(&total->waits[WAIT_AFTER_WAKEUP], power));
		json_uint(json, "after_preemption",
			  histogram_octave(&total->waits[WAIT_AFTER_PREEMPTION], power));
		json_end_object(json);
	}
	json_end_array(json);
	report_json_threads(json, report, &latency->threads, json_stats);
	report_json_groups(json, report, &latency->ranking.groups, json_stats);
}

static void add_percentiles(struct table *table, const struct histogram *waits)
{
	/* A percentile means nothing with fewer waits than these. */
	static const uint64_t fewest[] = {
		[LATENCY_P50] = 1, [LATENCY_P99] = 100, [LATENCY_P999] = 1000, [LATENCY_MAX] = 1
	};

	table_add_count(table, waits->count);
	for (enum latency_stat stat = LATENCY_P50; stat <= LATENCY_MAX; stat++)
		table_add(table, "%s",
			  waits->count < fewest[stat] ? "-" : units_duration(latency_of(waits, stat)).text);
	table_add_duration(table, waits->total);
}

static void print_rows(FILE *out, const struct report *report, const struct ranking *ranking)
{
	struct table table = table_begin(report->scope.model, "lrrrrrrrr");

	report_text_add_heading(&table, report);
	table_add_headings(&table, "WAITS,p50,p99,p99.9,MAX,TOTAL,LONG,WORST AT");
	for (size_t i = 0; i < ranking->shown_count; i++) {
		const struct latency_row *row = (const struct latency_row *)ranking->shown[i];

		report_text_add_name(&table, report, &row->thread);
		add_percentiles(&table, &row->waits[WAIT_ANY]);
		table_add_count(&table, row->long_waits);
		table_add(&table, "%s",
			  row->waits[WAIT_ANY].count ? report_text_time(report, row->worst_start).text : "-");
	}
	table_print(out, &table);
	page_print(out, "(LONG: waits of %s or more. -: too few waits to tell.%s)",
		   units_duration(report->options.min).text,
		   ranking->hidden_count ? " Others are hidden: --all." : "");
}

static void print_kinds(FILE *out, const struct report *report, const struct latency_row *total)
{
	struct table table = table_begin(report->scope.model, "lrrrrrr");

	table_add_headings(&table, "ALL TOGETHER,WAITS,p50,p99,p99.9,MAX,TOTAL");
	for (enum wait_kind kind = 0; kind < WAIT_ANY; kind++) {
		table_add(&table, kind == WAIT_AFTER_WAKEUP ? "after a wakeup" : "after a preemption");
		add_percentiles(&table, &total->waits[kind]);
	}
	table_print(out, &table);
}

/* A row of the histogram is an octave, but the first takes in everything below a microsecond. */
static uint64_t count_in_row(const struct histogram *waits, uint32_t row)
{
	uint64_t count = 0;

	for (uint32_t power = row == FIRST_OCTAVE ? 0 : row; power <= row; power++)
		count += histogram_octave(waits, power);
	return count;
}

static void print_histogram(FILE *out, const struct report *report, const struct latency_row *total)
{
	struct table table = table_begin(report->scope.model, "rrrl");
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
		table_add_duration(&table, UINT64_C(2) << row);
		for (enum wait_kind kind = 0; kind < WAIT_ANY; kind++)
			table_add_count(&table, count_in_row(&total->waits[kind], row));
		table_add(&table, "%.*s", (int)howmany(count * BAR_WIDTH, most), bar);
	}
	table_print(out, &table);
}

static char timeline_mark(uint64_t ns, uint64_t worst)
{
	if (!ns)
		return '.';
	return ns >= worst / 2 ? '#' : '+';
}

static void print_timeline(FILE *out, const struct report *report, const struct latency_result *latency)
{
	char strip[TIMELINE_SLOTS + 1] = "";

	for (size_t i = 0; i < TIMELINE_SLOTS && i * latency->slot_ns < report->duration; i++)
		strip[i] = timeline_mark(latency->timeline[i], latency->total.worst);
	page_print(out, "Long waits over time, %s a mark (#: at least half the worst):",
		   units_duration(latency->slot_ns).text);
	page_print(out, "  %s", strip);
}

void latency_render_text(FILE *out, const struct report *report, const void *result)
{
	const struct latency_result *latency = result;
	const struct latency_row *total = &latency->total;

	page_print(out, "Time runnable but not running%s, over %s.",
		   scope_has(&report->scope, FEATURE_NO_WAKEUPS) ? " after a preemption" : "",
		   units_duration(report->duration).text);
	print_rows(out, report, &latency->ranking);
	if (total->waits[WAIT_ANY].count) {
		fputc('\n', out);
		print_kinds(out, report, total);
		fputc('\n', out);
		print_histogram(out, report, total);
		fputc('\n', out);
	}
	if (total->long_waits)
		print_timeline(out, report, latency);
	report_text_notes(out, report);
	if (latency->threads.count)
		report_text_next(out, report, "why", &latency->threads.rows[0]->who, "");
	open_line_print(out, report, total->worst_start, total->worst ? latency->worst_tid : 0);
}
