/* schedscope export: its flags, and its output file. */
#include "base/units.h"
#include "cli/command_line.h"
#include "cli/commands.h"
#include "cli/input_flags.h"
#include "cli/output.h"
#include "cli/page_output.h"
#include "cli/signals.h"
#include "export/exporter.h"
#include "render/html_overview.h"

/* The command line, as far as it has been read. */
struct export_flags {
	struct export_request request;
	const char *output;
	struct input_choices choices;
	struct report_request page; /* For the format html. */
};

static const char *format_name_at(size_t index)
{
	return index < EXPORT_FORMAT_COUNT ? export_formats[index]->name : NULL;
}

static bool take_format(const struct flag *flag, char *name, void *target)
{
	struct export_request *request = target;
	size_t choice = 0;

	if (!flag_choice(flag, name, &choice))
		return false;
	request->format = export_formats[choice];
	return true;
}

static const char *subject_at(size_t index)
{
	if (index < STACK_KIND_COUNT)
		return stack_kind_names[index];
	return index == SUBJECT_SECTIONS ? "sections" : NULL;
}

static bool take_subject(const struct flag *flag, char *name, void *target)
{
	struct export_request *request = target;

	if (request->has_subject) {
		ui_error("--stacks takes one kind here; export each to a file of its own");
		return false;
	}
	request->has_subject = true;
	return flag_choice(flag, name, &request->subject);
}

static bool take_input(const struct flag *flag, char *path, void *target)
{
	return flag_add_text(flag, path, &((struct export_flags *)target)->choices.paths);
}

#define FLAG_REQUEST struct export_flags
#define TO_REQUEST(parser) TO_MEMBER(parser, struct export_request, request)

static const struct flag flags[] = {
	HELP_TEXT(
		"Usage: schedscope export INPUT... -o OUT [OPTIONS]\n"
		"\n"
		"Cuts, merges and converts traces, ours or Perfetto's. What was recorded twice is used once.\n"
		"An input can be the daemon's directory, of which only the files that the time needs are read.\n"
		"Traces of different machines keep their own, lined up by wall clock. Needs no root.\n"
		"\n"
		"Options:\n",
		25),
	{ "output", 'o', "OUT", "where to write, or - for stdout; an existing file becomes OUT.old",
	  AS_TEXT(output) },
	{ "format", 0, "FORMAT",
	  "perfetto, json (Chrome trace events) or csv; for stacks or sections pprof,\n"
	  "folded or svg (a flame graph); for sections gprof; or html, a report in\n"
	  "one page. By default, by OUT's extension",
	  TO_REQUEST(take_format), .choices = format_name_at },
	{ "stacks", 0, "KIND",
	  "for pprof, folded and svg: cpu, offcpu, waker or sections; by default, the\n"
	  "first of them that was recorded",
	  TO_REQUEST(take_subject), .choices = subject_at, .repeats = true },
	{ "no-idle", 0, NULL, "for offcpu stacks: leave out the waits that 'report why' calls idle",
	  AS_TRUE(request.leaves_out_idle) },
	{ "lines", 0, NULL, "for folded and svg: keep each source line of a function apart",
	  AS_TRUE(request.names_lines) },
	{ "tid", 0, "TID", AS_THE_NEXT, AS_IDS(choices.tids) },
	{ "pid", 'p', "PID", AS_THE_NEXT, AS_IDS(choices.pids) },
	{ "comm", 0, "GLOB", "keep these threads only; repeatable", AS_TEXTS(choices.comms), .column = 46 },
	{ "cgroup", 0, "PATH", "and those in this cgroup or below it; repeatable",
	  AS_TEXTS(choices.cgroups) },
	{ "from", 0, "T", AS_THE_NEXT, AS_MOMENT(request.from) },
	{ "to", 0, "T", "keep this part only: " MOMENT_HELP, AS_MOMENT(request.to) },
	{ "at", 0, "T", "keep the ten seconds around this time", AS_MOMENT(request.at) },
	{ "machine", 0, "N", "for html: of a merged trace, from 0",
	  TO_MEMBER(input_flags_read_machine, struct report_request, page) },
	HELP_FLAG,
	HELP_TEXT("\n"
		  "Examples:\n"
		  "  schedscope export trace.pftrace --from 1.45s --to 1.53s -o worst.pftrace\n"
		  "  schedscope export client.pftrace server.pftrace -o both.pftrace\n"
		  "  schedscope export trace.pftrace -o report.html\n"
		  "  schedscope export trace.pftrace -o states.csv\n"
		  "  schedscope export trace.pftrace --stacks offcpu -o blocked.svg\n",
		  0),
	{ 0 },
};

/* Checks the flags that choose what is exported against the format. Returns an exit status. */
static int check_choices(const struct export_flags *given)
{
	const struct export_request *request = &given->request;
	enum export_content content = request->format->content;
	const char *of_profiles = request->has_subject	     ? "--stacks"
				  : request->leaves_out_idle ? "--no-idle"
				  : request->names_lines     ? "--lines"
							     : NULL;

	if (of_profiles && content != CONTENT_PROFILE)
		return ui_usage_error("%s goes with the formats %s", of_profiles,
				      export_formats_holding(CONTENT_PROFILE).text);
	if (given->page.has_machine && content != CONTENT_REPORT)
		return ui_usage_error("--machine goes with the format html; the others hold every machine");
	if (request->leaves_out_idle && request->has_subject && request->subject != STACK_OFF_CPU)
		return ui_usage_error("--no-idle goes with --stacks offcpu");
	if ((given->choices.tids.items || given->choices.pids.items || given->choices.comms.items ||
	     given->choices.cgroups.items) &&
	    (content == CONTENT_EVERYTHING || content == CONTENT_SECTIONS))
		return ui_usage_error(
			"the format %s holds all threads; choose threads with another, such as json or svg",
			request->format->name);
	return EXIT_SUCCESS;
}

/* Finds the format if no flag has named one, and checks the flags against it. Returns an exit status. */
static int choose_format(struct export_flags *given)
{
	struct export_request *request = &given->request;
	const char *names[EXPORT_FORMAT_COUNT];

	for (size_t i = 0; i < EXPORT_FORMAT_COUNT; i++)
		names[i] = format_name_at(i);
	if (!given->output)
		return ui_usage_error(
			"say where to write with -o, such as -o cut.pftrace, -o trace.json or -o trace.csv");
	if (!request->format && !(request->format = export_format_of_path(given->output)))
		return ui_usage_error("the extension of %s names no format; add --format %s", given->output,
				      words_list(names, EXPORT_FORMAT_COUNT, "or").text);
	if (check_choices(given) != EXIT_SUCCESS)
		return EXIT_USAGE;
	if (request->format->is_binary && output_names_stdout(given->output) && isatty(STDOUT_FILENO))
		return ui_usage_error(
			"that format is binary and standard output is a terminal; redirect it, or use -o FILE");
	return input_flags_check_times(request->from, request->to, request->at);
}

static int write_file(struct exporter *exporter, const char *path, struct schedscope_error *err)
{
	struct output_file output = { .fd = -1 };
	int rc = output_open(&output, path, err);

	signals_remove_on_exit(output.temporary);
	if (rc == 0)
		rc = exporter_write(exporter, output.fd, err);
	if (rc == 0)
		rc = output_file_commit(&output, err);

	off_t size = lseek(output.fd, 0, SEEK_CUR);
	int close_rc = output_file_close(&output, rc < 0 ? NULL : err);

	signals_remove_on_exit(NULL);
	if (rc < 0 || close_rc < 0)
		return rc < 0 ? rc : close_rc;
	exporter_say_notes(exporter);
	if (output.is_regular)
		ui_say("Wrote %s: %s, %u machine%s.", output.label, units_size((uint64_t)size).text,
		       exporter->timeline.plan.machines, exporter->timeline.plan.machines == 1 ? "" : "s");
	return 0;
}

static int write_page(const struct export_flags *given, const struct export_request *export)
{
	struct report_request request = given->page;

	request.type = &html_overview_type;
	request.from = export->from;
	request.to = export->to;
	request.at = export->at;
	request.feedback = export->feedback;
	input_flags_fill_request(&given->choices, &request);
	return page_output_write(&request, given->output);
}

static int run(const struct export_flags *given)
{
	struct export_request request = given->request;
	struct progress progress = { 0 };
	struct schedscope_error err;
	struct exporter exporter;

	request.paths = input_flags_paths(&given->choices.paths);
	request.tids = given->choices.tids.items;
	request.pids = given->choices.pids.items;
	request.comms = (const char *const *)given->choices.comms.items;
	request.cgroups = (const char *const *)given->choices.cgroups.items;
	request.feedback = input_flags_feedback(&progress);
	input_flags_allow_many_files();
	if (request.format->content == CONTENT_REPORT)
		return write_page(given, &request);

	int rc = exporter_prepare(&exporter, &request, &err);

	if (rc == 0)
		rc = write_file(&exporter, given->output, &err);
	exporter_release(&exporter);
	return rc < 0 ? ui_fail(&err) : EXIT_SUCCESS;
}

int export_main(int argc, char **argv)
{
	struct export_flags given = { 0 };
	int status = command_line_parse(&export_command, argc, argv, &given, NULL);

	if (status == COMMAND_PROCEED && (status = choose_format(&given)) == EXIT_SUCCESS)
		status = run(&given);
	input_flags_release(&given.choices);
	return status;
}

const struct command export_command = {
	.name = "export",
	.summary = "cut, merge or convert traces",
	.flags = flags,
	.take_operand = take_input,
};
