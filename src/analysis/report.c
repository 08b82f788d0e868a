#include "analysis/report.h"

enum {
	USUAL_TRIGGERS = 16,
	STALLS_FOR_PROGRAMS = 1000,
	MOST_STALLS = 100000
};

size_t report_row_limit(const struct report *report, size_t usual)
{
	if (report->options.top)
		return (size_t)report->options.top;
	return report->options.all ? SIZE_MAX : usual;
}

size_t report_stall_limit(const struct report *report, size_t usual)
{
	size_t limit = report_row_limit(report, report->options.for_programs ? STALLS_FOR_PROGRAMS : usual);

	return MIN(limit, MOST_STALLS);
}

void report_select_triggers(struct report *report, const struct mark *marks, size_t count)
{
	struct window window = report->scope.window;

	report->triggers = calloc(count + 1, sizeof(const struct mark *));
	if (!report->triggers) {
		report->scope.model->out_of_memory = true;
		return;
	}
	for (size_t i = 0; i < count; i++)
		if (marks[i].start + marks[i].ns >= window.from && marks[i].start <= window.to)
			report->triggers[report->trigger_count++] = &marks[i];
	report->triggers_shown = MIN(report->trigger_count, report->options.all ? SIZE_MAX : USUAL_TRIGGERS);
}

void report_release(struct report *report)
{
	free(report->triggers);
	free(report->missing.items);
}
