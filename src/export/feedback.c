#include "export/feedback.h"

#include "base/text.h"
#include "base/units.h"

struct reader_options feedback_reader_options(const struct feedback *feedback)
{
	return (struct reader_options){ .on_progress = feedback->on_progress, .context = feedback->context };
}

void feedback_end_progress(const struct feedback *feedback)
{
	if (feedback->on_read)
		feedback->on_read(feedback->context);
}

void feedback_say(const struct feedback *feedback, const char *format, ...)
{
	char line[TEXT_LINE_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	if (feedback->on_message)
		feedback->on_message(feedback->context, line);
}

void feedback_check_file(const struct feedback *feedback, const char *path, const struct trace_info *info)
{
	if (info->truncated && info->end <= info->start)
		feedback_say(feedback, "Warning: %s is cut short, and holds nothing whole.", path);
	else if (info->truncated)
		feedback_say(feedback, "Warning: %s is cut short; using the %s that it holds whole.", path,
			     units_duration(info->end - MIN(info->start, info->end)).text);
}

void feedback_check_window(const struct feedback *feedback, struct moment from, struct window window,
			   uint64_t start)
{
	if (from.kind > MOMENT_OFFSET && window.from == start)
		feedback_say(
			feedback,
			"Warning: --from is before the start of the trace, so this begins at that start.");
}

void feedback_check_overlaps(const struct feedback *feedback, uint64_t unmerged)
{
	if (unmerged)
		feedback_say(
			feedback,
			"Warning: inputs that each hide other tasks overlap; the scheduler events of the first "
			"are used there, and %s of the others' are left out.",
			units_count(unmerged).text);
}
