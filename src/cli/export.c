/* schedscope export: its flags, and its output file. */
#include <sys/resource.h>

#include "base/units.h"
#include "cli/commands.h"
#include "cli/input_flags.h"
#include "cli/output.h"
#include "cli/signals.h"
#include "export/exporter.h"

static const char help[] =
	"Usage: schedscope export FILE... -o OUT [OPTIONS]\n"
	"\n"
	"Cuts, merges and converts traces, ours or Perfetto's. What was recorded twice is used once.\n"
	"Traces of different machines keep their own, lined up by wall clock. Needs no root.\n"
	"\n"
	"Options:\n"
	"  -o, --output OUT       where to write, or - for stdout; an existing file becomes OUT.old\n"
	"      --format FORMAT    perfetto, json (Chrome trace events) or csv; for stacks or sections pprof,\n"
	"                         folded or svg (a flame graph); or for sections gprof. By default, by OUT's\n"
	"                         extension\n"
	"      --stacks KIND      for pprof, folded and svg: cpu, offcpu, waker or sections; by default, the\n"
	"                         first of them that was recorded\n"
	"      --from T, --to T   keep this part only: 1.5s from the start, 10:39:55.2, or\n"
	"                         2026-03-01T10:39:55Z\n"
	"  -h, --help             show this help\n"
	"\n"
	"Examples:\n"
	"  schedscope export trace.pftrace --from 1.45s --to 1.53s -o worst.pftrace\n"
	"  schedscope export client.pftrace server.pftrace -o both.pftrace\n"
	"  schedscope export trace.pftrace -o states.csv\n"
	"  schedscope export trace.pftrace --stacks offcpu -o blocked.svg\n";

enum {
	FLAG_FORMAT = FLAGS_LONG_ONLY,
	FLAG_STACKS,
	FLAG_FROM,
	FLAG_TO
};

static const struct option options[] = {
	{ "output", required_argument, NULL, 'o' },
	{ "format", required_argument, NULL, FLAG_FORMAT },
	{ "stacks", required_argument, NULL, FLAG_STACKS },
	{ "from", required_argument, NULL, FLAG_FROM },
	{ "to", required_argument, NULL, FLAG_TO },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

/* The command line, as far as it has been read. */
struct export_flags {
	struct export_request request;
	const char *output;
};

static void name_formats(const char *names[EXPORT_FORMAT_COUNT])
{
	for (size_t i = 0; i < EXPORT_FORMAT_COUNT; i++)
		names[i] = export_formats[i]->name;
}

static bool take_format(struct export_request *request)
{
	const char *names[EXPORT_FORMAT_COUNT];
	size_t choice = 0;

	name_formats(names);
	if (!flags_choice("format", optarg, names, EXPORT_FORMAT_COUNT, &choice))
		return false;
	request->format = export_formats[choice];
	return true;
}

static bool take_subject(struct export_request *request)
{
	const char *names[SUBJECT_COUNT] = { [SUBJECT_SECTIONS] = "sections" };

	if (request->has_subject) {
		ui_error("--stacks takes one kind here; export each to a file of its own");
		return false;
	}
	memcpy(names, stack_kind_names, sizeof(stack_kind_names));
	request->has_subject = true;
	return flags_choice("stacks", optarg, names, SUBJECT_COUNT, &request->subject);
}

static bool apply_flag(const struct flags *flags, int flag, struct export_flags *given)
{
	struct export_request *request = &given->request;

	switch (flag) {
	case FLAGS_OPERAND:
		request->inputs[request->input_count++].path = optarg;
		return true;
	case 'o':
		given->output = optarg;
		return true;
	case FLAG_FORMAT:
		return take_format(request);
	case FLAG_STACKS:
		return take_subject(request);
	case FLAG_FROM:
		return input_flags_moment(flags, &request->from);
	case FLAG_TO:
		return input_flags_moment(flags, &request->to);
	default:
		return false;
	}
}

/* Finds the format if no flag has named one, and checks the flags against it. Returns an exit status. */
static int choose_format(struct export_flags *given)
{
	struct export_request *request = &given->request;
	const char *names[EXPORT_FORMAT_COUNT];

	name_formats(names);
	if (!given->output)
		return ui_usage_error(
			"say where to write with -o, such as -o cut.pftrace, -o trace.json or -o trace.csv");
	if (!request->format && !(request->format = export_format_of_path(given->output)))
		return ui_usage_error("the extension of %s names no format; add --format %s", given->output,
				      words_list(names, EXPORT_FORMAT_COUNT, "or").text);
	if (request->has_subject && request->format->content != CONTENT_PROFILE)
		return ui_usage_error("--stacks goes with the formats %s",
				      export_formats_holding(CONTENT_PROFILE).text);
	if (request->format->is_binary && output_names_stdout(given->output) && isatty(STDOUT_FILENO))
		return ui_usage_error(
			"that format is binary and standard output is a terminal; redirect it, or use -o FILE");
	return EXIT_SUCCESS;
}

/* Inputs that overlap are open together, and a program can have thousands of workers. */
static void allow_many_files(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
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
		       exporter->plan.machines, exporter->plan.machines == 1 ? "" : "s");
	return 0;
}

static int run(const struct export_flags *given)
{
	struct export_request request = given->request;
	struct progress progress = { 0 };
	struct schedscope_error err;
	struct exporter exporter;

	if (!request.input_count)
		request.inputs[request.input_count++].path = DEFAULT_TRACE_PATH;
	request.feedback = input_flags_feedback(&progress);
	allow_many_files();

	int rc = exporter_prepare(&exporter, &request, &err);

	if (rc == 0)
		rc = write_file(&exporter, given->output, &err);
	exporter_release(&exporter);
	return rc < 0 ? ui_fail(&err) : EXIT_SUCCESS;
}

int export_main(int argc, char **argv)
{
	struct flags flags = { .argc = argc, .argv = argv, .options = options };
	SCOPED(free) struct plan_input *inputs = calloc((size_t)argc, sizeof(*inputs));
	struct export_flags given = { .request.inputs = inputs };

	if (!inputs) {
		ui_error("out of memory");
		return EXIT_FAILURE;
	}
	for (int flag; (flag = flags_next(&flags)) != FLAGS_END;) {
		if (flag == 'h') {
			fputs(help, stdout);
			return EXIT_SUCCESS;
		}
		if (!apply_flag(&flags, flag, &given))
			return EXIT_USAGE;
	}

	int status = choose_format(&given);

	return status == EXIT_SUCCESS ? run(&given) : status;
}
