#include "cli/input_flags.h"

#include <string.h>

#include "base/clock.h"
#include "base/units.h"

static void show_progress(void *context, uint64_t done, uint64_t total)
{
	struct progress *progress = context;

	/* A short file is done before the line could be read. */
	if (!progress->last_drawn)
		progress->last_drawn = clock_ns(CLOCK_MONOTONIC);
	if (total)
		progress_show(progress, "Reading: %.0f%% of %s", 100.0 * (double)done / (double)total,
			      units_size(total).text);
	else
		progress_show(progress, "Reading: %s", units_size(done).text);
}

struct reader_options input_flags_with_progress(struct progress *progress)
{
	return (struct reader_options){ .on_progress = show_progress, .context = progress };
}

bool input_flags_moment(const struct flags *flags, struct moment *moment)
{
	struct schedscope_error err;

	return flags_accept(flags, moment_parse(optarg, moment, &err), &err);
}

void input_flags_warn(const char *path, const struct trace_info *info)
{
	if (info->truncated)
		ui_warn("%s is cut short; using the %s that it holds whole.", path,
			units_duration(info->end - MIN(info->start, info->end)).text);
}

void input_flags_warn_of_window(struct moment from, struct window window, uint64_t start)
{
	if (from.kind > MOMENT_OFFSET && window.from == start)
		ui_warn("--from is before the start of the trace, so this begins at that start.");
}

void input_flags_print_lacks(const char *subject, uint32_t features, void (*print)(const char *format, ...))
{
	if (features & FEATURE_NO_WAKEUPS)
		print("Warning: %s has no wakeups, so a wait for a CPU after a sleep counts as part of the sleep, and what "
		      "ended a sleep is unknown. Record sched/sched_waking too.",
		      subject);
	if (features & FEATURE_LATE_WAKEUPS)
		print("Note: %s has its wakeups from sched_wakeup, which comes a little after a wakeup begins and does not "
		      "tell who woke the thread; sched/sched_waking does.",
		      subject);
	if (features & FEATURE_PER_CPU_CLOCK)
		print("Warning: the ftrace clock of %s need not agree between CPUs, so a wait or sleep that begins on one "
		      "and ends on another can be off by their difference. Record with the boot clock.",
		      subject);
	if (features & FEATURE_UNALIGNED_CLOCK)
		print("Note: %s does not relate its ftrace clock to any other, so its times are not CLOCK_BOOTTIME and it "
		      "has no wall clock.",
		      subject);
}
