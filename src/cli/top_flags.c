#include "cli/top_flags.h"

#include "base/clock.h"
#include "cli/command_line.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/ui.h"

enum {
	USUAL_ROWS = 10,
	USUAL_FINDINGS = 100
};

static const enum grouping groupings[] = { BY_PROCESS, BY_THREAD, BY_CGROUP };

static const char *grouping_at(size_t index)
{
	return index < ARRAY_SIZE(groupings) ? grouping_name(groupings[index]) : NULL;
}

static const char *sort_key_at(size_t index)
{
	return top_sort_keys[index];
}

static bool take_grouping(const struct flag *flag, char *word, void *target)
{
	size_t choice = 0;
	bool is_known = flag_choice(flag, word, &choice);

	*(enum grouping *)target = groupings[choice];
	return is_known;
}

static bool take_sort(const struct flag *flag, char *word, void *target)
{
	size_t choice = 0;
	bool is_known = flag_choice(flag, word, &choice);

	*(enum top_sort *)target = (enum top_sort)choice;
	return is_known;
}

#define FLAG_REQUEST struct top_request

_Static_assert(offsetof(FLAG_REQUEST, capture_flags) == 0, "the shared tables rely on it");

static const struct flag flags[] = {
	HELP_TEXT(
		"Usage: schedscope top [OPTIONS]\n"
		"\n"
		"Shows live who is being delayed, why, and by whom. Needs root. In a pipe, or with --count, it\n"
		"prints each interval as plain text.\n"
		"\n"
		"Options:\n",
		27),
	{ "interval", 'd', "DURATION", "how much time each picture covers (1s)",
	  AS_DURATION(interval, 100 * NS_PER_MS, 60 * NS_PER_S) },
	{ "count", 'n', "N", "print this many intervals, and end", AS_NUMBER(count, 1, INT32_MAX) },
	{ "json", 0, NULL, "print a line of JSON for each interval", AS_TRUE(json) },
	{ "by", 0, "GROUP", "process (the default), thread or cgroup",
	  TO_MEMBER(take_grouping, enum grouping, grouping), .choices = grouping_at },
	{ "sort", 0, "KEY", "delayed (the default), worst, running or name",
	  TO_MEMBER(take_sort, enum top_sort, sort), .choices = sort_key_at },
	{ "top", 0, "N", "print this many rows (10), or findings in JSON (100)",
	  AS_NUMBER(limit, 1, INT32_MAX) },
	{ "output", 'o', "FILE",
	  "where the key w, or SIGUSR2, saves the last seconds (" TOP_TRACE_PATH ");\n"
	  "an existing file becomes FILE.old, and the second trace is FILE-2",
	  AS_TEXT(path) },
	{ "window", 0, "DURATION", AS_THE_NEXT, .parse = capture_flags_read_window },
	{ "memory", 0, "SIZE", "keep this much for that (10s, 64M)", .parse = capture_flags_read_memory },
	{ .table = capture_setting_flags },
	{ .table = startup_flags },
	HELP_FLAG,

	HELP_TEXT(
		"\nChoosing tasks, with their children. Only they get rows and objects; any task can be blamed:\n",
		27),
	{ .table = task_filter_flags },

	HELP_TEXT("\n"
		  "Keys:\n"
		  "  Up, Down                 select a row; also k, j, Page Up, Page Down, Home and End\n"
		  "  Enter                    show or hide its findings\n"
		  "  s, g                     sort by the next column; group by process, thread or cgroup\n"
		  "  w                        save the last seconds as a trace\n"
		  "  Space, q                 pause the picture; quit\n"
		  "\n"
		  "Examples:\n"
		  "  sudo schedscope top\n"
		  "  sudo schedscope top --by thread --comm postgres\n"
		  "  sudo schedscope top --by cgroup --interval 10s --json >>delays.jsonl\n",
		  0),
	{ 0 },
};

int top_parse_flags(int argc, char **argv, struct top_request *request)
{
	struct capture_flags *capture_flags = &request->capture_flags;

	capture_flags_init(capture_flags, 10 * NS_PER_S, 0);
	request->interval = NS_PER_S;
	request->grouping = BY_PROCESS;

	int status = command_line_parse(&top_command, argc, argv, request, NULL);

	if (status != COMMAND_PROCEED)
		return status;
	if (request->path && output_names_stream(request->path))
		return ui_usage_error("-o takes a file here, since 'top' can save several traces");
	if (!request->limit)
		request->limit = request->json ? USUAL_FINDINGS : USUAL_ROWS;
	event_flags_choose_tasks(&capture_flags->event_flags, &capture_flags->options);
	return COMMAND_PROCEED;
}

const struct command top_command = {
	.name = "top",
	.summary = "show live who is being delayed, why and by whom",
	.flags = flags,
};
