#include "cli/record_flags.h"

#include <string.h>

#include "base/clock.h"
#include "cli/command_line.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/ui.h"

/* Perfetto's users give GROUP/NAME as operands. A program at such a path is still a command. */
static bool names_an_event(const char *word)
{
	size_t group = strspn(word, "abcdefghijklmnopqrstuvwxyz0123456789_-");

	return group && word[group] == '/' && !strpbrk(word + group + 1, "/.") && access(word, F_OK) != 0;
}

static bool read_time(const struct flag *flag, char *value, void *target)
{
	if (value[strspn(value, "0123456789")] || !value[strspn(value, "0")])
		return flag_duration(flag, value, 0, UINT64_MAX, target);
	ui_error("-t takes a duration with a unit, such as -t %ss; unlike perf's -t, it is not a thread id",
		 value);
	return false;
}

static bool read_count(const struct flag *flag, char *value, void *target)
{
	struct record_request *request = target;

	request->capture_flags.flight_flag = flag->name;
	return flag_number(flag, value, 1, &request->count);
}

static const char *summary_mode_at(size_t index)
{
	static const char *const names[] = {
		[FOLLOW_ALL] = "full", [FOLLOW_WHILE_CHEAP] = "auto", [FOLLOW_NOTHING] = "none"
	};

	return index < ARRAY_SIZE(names) ? names[index] : NULL;
}

static bool read_summary_mode(const struct flag *flag, char *value, void *target)
{
	size_t choice;

	if (!flag_choice(flag, value, &choice))
		return false;
	*(enum following *)target = (enum following)choice;
	return true;
}

static bool ignore(const struct flag *flag, char *value, void *target)
{
	return true;
}

#define FLAG_REQUEST struct record_request

_Static_assert(offsetof(FLAG_REQUEST, capture_flags) == 0, "the shared tables rely on it");

static const struct flag flags[] = {
	HELP_TEXT("Usage: schedscope record [OPTIONS] [-- CMD ARG...]\n"
		  "\n"
		  "Records the whole system's scheduler until -t, -s, Ctrl-C or the end of CMD. Needs root.\n"
		  "\n"
		  "Options:\n",
		  24),
	{ "output", 'o', "FILE", TRACE_OUTPUT_HELP, AS_TEXT(path) },
	{ "time", 't', "DURATION", "stop after this long: 500ms, 1.5s, 2m",
	  TO_MEMBER(read_time, uint64_t, capture_flags.options.duration_ns) },
	{ "size", 's', "SIZE", "stop before the file outgrows this: 512K, 64M, 1G",
	  AS_SIZE(capture_flags.options.size_limit, SCHEDSCOPE_CAPTURE_MIN_SIZE_LIMIT, UINT64_MAX) },
	{ .table = capture_setting_flags },
	{ "summary", 0, "MODE",
	  "what the closing lines cover: full, none, or auto, which skips stretches\n"
	  "above 100,000 events a second. The trace is the same",
	  TO_MEMBER(read_summary_mode, enum following, summary), .choices = summary_mode_at },
	{ "user", 0, "NAME", "run CMD as this user", AS_TEXT(user) },
	{ .table = startup_flags },
	HELP_FLAG,
	/* Users of perf and of perfetto type these two by habit. */
	{ "all-cpus", 'a', .parse = ignore },
	{ "txt", .parse = ignore },

	HELP_TEXT("\nMore to record:\n", 24),
	{ .table = source_flags },

	HELP_TEXT(
		"\nChoosing tasks, with their children. This limits -e, stacks, sections, --cmdline and process-memory:\n",
		24),
	{ .table = task_filter_flags },
	{ "only-cmd", 0, NULL, "choose CMD",
	  AS_BITS(capture_flags.options.flags, SCHEDSCOPE_CAPTURE_ONLY_CHILDREN) },
	{ .table = hide_others_flag },

	HELP_TEXT("\nWaiting for a stall, and saving only the moments around it:\n", 24),
	{ .table = trigger_flag },
	{ "window", 0, "DURATION",
	  "keep this much from before it (10s); alone, save this much at the end.\n"
	  "SIGUSR2 saves it and goes on",
	  .parse = capture_flags_read_window },
	{ "after", 0, "DURATION", "and this much of the aftermath (1s)", .parse = capture_flags_read_after },
	{ "count", 0, "N", "end after this many traces (1); the second is FILE-2, and so on",
	  .parse = read_count },
	{ "cooldown", 0, "DURATION", AS_THE_NEXT, .parse = capture_flags_read_cooldown },
	{ "memory", 0, "SIZE", "as for the daemon (0s, 64M)", .parse = capture_flags_read_memory },

	HELP_TEXT("\n"
		  "Examples:\n"
		  "  sudo schedscope record -t 5s\n"
		  "  sudo schedscope record -o build.pftrace --user \"$USER\" -- make -j8\n"
		  "  sudo schedscope record -t 5s -e irq,syscalls --comm redis-server\n"
		  "  sudo schedscope record --stacks cpu,offcpu --only-cmd -- ./server\n"
		  "  sudo schedscope record --trigger 'latency>80ms,comm=redis-server' --window 5s\n"
		  "  ssh server sudo schedscope record -t 10s -o - >server.pftrace\n",
		  0),
	{ 0 },
};

static int check(const struct record_request *request)
{
	const struct capture_flags *capture_flags = &request->capture_flags;
	bool to_stdout = output_names_stdout(request->path);

	if (capture_flags->flight_flag && !capture_flags->flight.trigger_count && !capture_flags->has_window)
		return ui_usage_error("--%s goes with --trigger", capture_flags->flight_flag);
	if (request->count > 1 && !capture_flags->flight.trigger_count)
		return ui_usage_error("--count goes with --trigger");
	if (capture_flags->flight_flag && capture_flags->options.size_limit)
		return ui_usage_error(
			"with --trigger or --window, limit the size with --memory and not with -s");
	if (request->count > 1 && output_names_stream(request->path))
		return ui_usage_error(
			"several traces cannot share standard output, a pipe or a device; use -o FILE with --count");
	if (request->user && !request->command)
		return ui_usage_error("--user says whom to run a command as; add one after --");
	if (request->capture_flags.options.flags & SCHEDSCOPE_CAPTURE_ONLY_CHILDREN && !request->command)
		return ui_usage_error("--only-cmd chooses a command and its children; add one after --");
	if (to_stdout && isatty(STDOUT_FILENO))
		return ui_usage_error(
			"a trace is binary and standard output is a terminal; redirect it, or use -o FILE");
	if (to_stdout && request->capture_flags.ready_fd == STDOUT_FILENO)
		return ui_usage_error("--ready-fd 1 would write into the trace; choose another descriptor");
	return COMMAND_PROCEED;
}

int record_parse_flags(int argc, char **argv, struct record_request *request)
{
	capture_flags_init(&request->capture_flags, 10 * NS_PER_S, 0);
	request->count = 1;
	request->summary = FOLLOW_WHILE_CHEAP;

	int status = command_line_parse(&record_command, argc, argv, request, &request->command);

	if (status != COMMAND_PROCEED)
		return status;
	if (!event_flags_finish(&request->capture_flags.event_flags, &request->capture_flags.options))
		return EXIT_USAGE;
	if (!request->path)
		request->path = request->capture_flags.event_flags.config.output_path;
	if (!request->path)
		request->path = DEFAULT_TRACE_PATH;
	return check(request);
}

const struct command record_command = {
	.name = "record",
	.summary = "record the scheduler into a Perfetto trace",
	.flags = flags,
	.take_operand = event_flags_add_event,
	.is_own_operand = names_an_event,
};
