/* schedscope snapshot */
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/units.h"
#include "cli/command_line.h"
#include "cli/commands.h"
#include "cli/control_client.h"
#include "cli/flag_values.h"
#include "cli/output.h"
#include "cli/signals.h"
#include "cli/ui.h"
#include "daemon/control.h"
#include "export/export.h"
#include "render/words.h"

struct snapshot_request {
	const char *socket;
	const char *path;
	uint64_t last; /* UINT64_MAX for all. */
};

#define FLAG_REQUEST struct snapshot_request

static const struct flag flags[] = {
	HELP_TEXT("Usage: schedscope snapshot [OPTIONS]\n"
		  "\n"
		  "Saves what the daemon holds in memory, up to this moment. The daemon goes on recording.\n"
		  "\n"
		  "Options:\n",
		  24),
	{ "output", 'o', "FILE", TRACE_OUTPUT_HELP, AS_TEXT(path) },
	{ "last", 0, "DURATION", "only this much", AS_DURATION(last, NS_PER_MS, UINT64_MAX) },
	{ "socket", 0, "PATH", "the daemon's (" DEFAULT_SOCKET_PATH ")", AS_TEXT(socket) },
	HELP_FLAG,
	HELP_TEXT("\n"
		  "Examples:\n"
		  "  sudo schedscope snapshot --last 5s\n"
		  "  ssh server sudo schedscope snapshot -o - >server.pftrace\n",
		  0),
	{ 0 },
};

static bool refuse_operand(const struct flag *flag, char *word, void *request)
{
	ui_error("to write to '%s', put -o before it", word);
	return false;
}

/* The daemon's trace begins at one of its preambles, which can be a few seconds early. */
static int write_last(int reply, uint64_t last, int fd, struct schedscope_error *err)
{
	SCOPED(fclose) FILE *copy = fdopen(dup(reply), "r");
	struct plan_input input = { "the snapshot", .copy = copy };
	const struct reader_options reading = { 0 };
	struct plan plan = { 0 };
	int rc = copy ? plan_add_input(&plan, &input, reading, err) : error_no_memory(err);

	if (rc == 0 && (rc = plan_arrange(&plan, err)) == 0) {
		const struct trace_info *info = &plan.parts[0].info;
		uint64_t held = info->end - info->start;
		struct export_job job = { .fd = fd,
					  .start = info->start,
					  .window = { info->end - MIN(last, held), UINT64_MAX } };

		if (held < last)
			ui_warn("the daemon holds only %s; 'schedscope status' shows its --window and --memory.",
				units_duration(held).text);
		rc = export_run(&plan, &export_perfetto, job, &reading, err);
	}
	plan_release(&plan);
	return rc;
}

static int write_snapshot(const struct snapshot_request *request, struct output_file *output,
			  struct schedscope_error *err)
{
	char line[48];

	snprintf(line, sizeof(line), "snapshot %" PRIu64, request->last);

	SCOPED(close) int reply = control_client_send(request->socket, line, err);
	int rc = reply < 0 ? reply : output_open(output, request->path, err);

	if (rc < 0)
		return rc;
	signals_remove_on_exit(output->temporary);
	if (request->last != UINT64_MAX)
		rc = write_last(reply, request->last, output->fd, err);
	else if ((rc = control_client_copy(reply, output->fd)) < 0)
		error_from_write(err, -rc, output->label);
	return rc < 0 ? rc : output_file_commit(output, err);
}

static int run(const struct snapshot_request *request)
{
	struct output_file output = { .fd = -1 };
	struct schedscope_error err;

	if (output_names_stdout(request->path) && isatty(STDOUT_FILENO))
		return ui_usage_error(
			"a trace is binary and standard output is a terminal; redirect it, or use -o FILE");

	int rc = write_snapshot(request, &output, &err);
	off_t size = lseek(output.fd, 0, SEEK_CUR);
	int close_rc = output_file_close(&output, rc < 0 ? NULL : &err);

	signals_remove_on_exit(NULL);
	if (rc < 0 || close_rc < 0)
		return ui_fail(&err);
	if (output.is_regular) {
		ui_say("Wrote %s: %s.", output.label, units_size((uint64_t)size).text);
		ui_say("Next: schedscope report why %s", words_for_shell(output.label).text);
	}
	return EXIT_SUCCESS;
}

int snapshot_main(int argc, char **argv)
{
	struct snapshot_request request = { DEFAULT_SOCKET_PATH, DEFAULT_TRACE_PATH, UINT64_MAX };
	int status = command_line_parse(&snapshot_command, argc, argv, &request, NULL);

	return status == COMMAND_PROCEED ? run(&request) : status;
}

const struct command snapshot_command = {
	.name = "snapshot",
	.summary = "save what the daemon holds",
	.flags = flags,
	.take_operand = refuse_operand,
};
