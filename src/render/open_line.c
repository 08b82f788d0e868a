#include "render/open_line.h"

#include "render/report_text.h"

static void add_window(struct command_text *command, const struct report *report)
{
	struct window window = report->scope.window;

	if (window.from > report->start)
		APPEND(command, " --from %s", report_text_argument(report, window.from).text);
	if (window.to < UINT64_MAX)
		APPEND(command, " --to %s", report_text_argument(report, window.to).text);
}

static void add_choice_of_threads(struct command_text *command, const struct scope *scope)
{
	for (const int32_t *tid = scope->tids; tid && *tid; tid++)
		APPEND(command, "%s%d", tid == scope->tids ? " --tid " : ",", *tid);
	for (const int32_t *pid = scope->pids; pid && *pid; pid++)
		APPEND(command, "%s%d", pid == scope->pids ? " -p " : ",", *pid);
	for (const char *const *comm = scope->comms; comm && *comm; comm++)
		APPEND(command, " --comm %s", words_for_shell(*comm).text);
	for (const char *const *cgroup = scope->cgroups; cgroup && *cgroup; cgroup++)
		APPEND(command, " --cgroup %s", words_for_shell(*cgroup).text);
}

struct command_text open_line_command(const struct report *report, uint64_t time, int32_t tid)
{
	struct command_text command = { "" };

	if (strcmp(report->path, "-") == 0)
		return command;
	APPEND(&command, "schedscope open %s", report_text_inputs(report).text);
	if (report->machine && !(report->numbers_boots && (tid || report->at)))
		APPEND(&command, " --machine %d", report->machine);
	if (tid) {
		APPEND(&command, " --at %s --tid %d", report_text_argument(report, time).text, tid);
		return command;
	}
	add_window(&command, report);
	add_choice_of_threads(&command, &report->scope);
	return command;
}

void open_line_print_command(FILE *out, struct command_text command)
{
	if (*command.text)
		page_print_whole(out, "Next: %s", command.text);
}

void open_line_print(FILE *out, const struct report *report, uint64_t time, int32_t tid)
{
	open_line_print_command(out, open_line_command(report, time, tid));
}
