#include "cli/input_flags.h"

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

static void clear_progress(void *progress)
{
	progress_clear(progress);
}

static void say(void *progress, const char *line)
{
	ui_say("%s", line);
}

struct feedback input_flags_feedback(struct progress *progress)
{
	return (struct feedback){ show_progress, clear_progress, say, progress };
}

bool input_flags_read_moment(const struct flag *flag, char *value, void *target)
{
	struct schedscope_error err;

	return flag_accept(flag, moment_parse(value, target, &err), &err);
}
