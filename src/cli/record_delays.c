#include "cli/record_delays.h"

#include "base/clock.h"
#include "cli/report.h"
#include "session/live.h"

enum {
	ROWS = 3
};

void record_delays_watch(struct record_delays *delays, struct schedscope_capture *capture)
{
	delays->machine.features = capture_features(capture);
	delays->machine.cpus = (uint32_t)sysconf(_SC_NPROCESSORS_ONLN);
	delays->scope = (struct scope){ .model = capture_model(capture),
					.machine = &delays->machine,
					.window = { UINT64_MAX, UINT64_MAX } };
	why_begin(&delays->why, &delays->scope, (struct why_options){ .long_wait = NS_PER_MS, .live = true });
}

void record_delays_start(struct record_delays *delays, const struct schedscope_capture *capture)
{
	delays->scope.window.from = capture_watermark(capture);
}

static void add_main_reason(struct table *table, const struct why_record *record)
{
	enum cause cause = cause_largest(record->breakdown);
	const char *about = record->is_estimate ? "about " : "";
	uint64_t explained = 0;

	for (enum cause each = 0; each < CAUSE_COUNT; each++)
		explained += record->breakdown[each];
	if (!record->culprits.count || (cause != CAUSE_CONTENTION && cause != CAUSE_REALTIME)) {
		table_add(table, "(%s), %s%.0f%%", cause_name(cause), about,
			  percent(record->breakdown[cause], explained));
		return;
	}

	struct culprit culprit = record->culprits.items[0];

	culprit.more_threads |= record->is_estimate;
	table_add(table, "%s, %s%.0f%%", label_culprit(&culprit, &record->row.who).text, about,
		  percent(culprit.ns, explained));
}

void record_delays_print(struct record_delays *delays, const char *path)
{
	struct table table = { .out = stderr, .alignment = "lrrrl", .flexible = 4 };
	const struct thread_table *threads = &delays->why.threads;
	const struct why_record *first = NULL;

	why_finish(&delays->why);
	for (size_t i = 0, shown = 0; i < threads->count && shown < ROWS; i++) {
		const struct why_record *record = (const void *)threads->rows[i];

		if (!record->long_waits ||
		    (record->row.who.local_pid ? record->row.who.local_pid : record->row.who.pid) == getpid())
			continue;
		if (!shown++) {
			first = record;
			table_add_headings(&table, "Most delayed,waits >1ms,total,worst,mostly behind");
		}
		table_add(&table, "  %s", label_thread(&record->row.who).text);
		table_add(&table, "%s", units_count(record->long_waits).text);
		table_add(&table, "%s", units_duration(record->long_wait_ns).text);
		table_add(&table, "%s", units_duration(record->worst_wait).text);
		add_main_reason(&table, record);
	}
	table_print(&table);
	if (!first)
		ui_say("No thread waited 1 ms for a CPU.");
	if (path && delays->machine.features & FEATURE_ANY_STACKS)
		ui_say("Next: schedscope report stacks %s", shell_quote(path).text);
	else if (path && first)
		ui_say("Next: schedscope report why %s --tid %d", shell_quote(path).text, first->row.who.tid);
	else if (path)
		ui_say("Next: schedscope report summary %s", shell_quote(path).text);
}
