#include "cli/input_flags.h"

#include <sys/resource.h>

#include "base/clock.h"
#include "base/units.h"
#include "cli/commands.h"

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

bool input_flags_read_machine(const struct flag *flag, char *value, void *target)
{
	struct report_request *request = target;

	request->has_machine = true;
	return flag_number(flag, value, 0, &request->machine);
}

int input_flags_check_times(struct moment from, struct moment to, struct moment at)
{
	if (at.kind && (from.kind || to.kind))
		return ui_usage_error(
			"--at chooses the time around it; give either that, or --from and --to");
	return EXIT_SUCCESS;
}

const char *const *input_flags_paths(const struct string_list *operands)
{
	static const char *const usual[] = { DEFAULT_TRACE_PATH, NULL };

	return operands->count ? (const char *const *)operands->items : usual;
}

void input_flags_fill_request(const struct input_choices *choices, struct report_request *request)
{
	request->paths = input_flags_paths(&choices->paths);
	request->tids = choices->tids.items;
	request->pids = choices->pids.items;
	request->comms = (const char *const *)choices->comms.items;
	request->cgroups = (const char *const *)choices->cgroups.items;
}

void input_flags_release(struct input_choices *choices)
{
	string_list_release(&choices->paths);
	free(choices->tids.items);
	free(choices->pids.items);
	string_list_release(&choices->comms);
	string_list_release(&choices->cgroups);
}

void input_flags_allow_many_files(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}
