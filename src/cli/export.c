/* schedscope export */
#include "export/export.h"

#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/units.h"
#include "cli/commands.h"
#include "cli/input_flags.h"
#include "cli/output.h"
#include "cli/signals.h"
#include "render/ledger_text.h"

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

static const struct export_format *const formats[] = { &export_perfetto, &export_chrome, &export_csv,
						       &export_pprof,	 &export_folded, &export_svg,
						       &export_gprof };

struct export_request {
	struct plan_input *inputs;
	size_t input_count;
	const char *output;
	struct overlap_counts *overlaps;
	const struct export_format *format;
	size_t stack_kind; /* STACK_KIND_COUNT for sections. */
	bool has_stack_kind;
	struct moment from;
	struct moment to;
	struct ledger left_out;
};

static bool choose_format(const char *name, struct export_request *request)
{
	const char *names[ARRAY_SIZE(formats)];
	size_t choice = 0;

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		names[i] = formats[i]->name;
	if (!flags_choice("format", name, names, ARRAY_SIZE(names), &choice))
		return false;
	request->format = formats[choice];
	return true;
}

static const struct export_format *format_by_extension(const char *path)
{
	const char *extension = strrchr(basename(path), '.');
	char dotted[32];

	if (!extension)
		return &export_perfetto;
	if (strcasecmp(path + strlen(path) - MIN(strlen(path), strlen(".pb.gz")), ".pb.gz") == 0)
		return &export_pprof;
	snprintf(dotted, sizeof(dotted), "%s.", extension);
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (strcasestr(formats[i]->extensions, dotted))
			return formats[i];
	return NULL;
}

static bool apply_flag(const struct flags *flags, int flag, struct export_request *request)
{
	switch (flag) {
	case FLAGS_OPERAND:
		request->inputs[request->input_count++].path = optarg;
		return true;
	case 'o':
		return (request->output = optarg);
	case FLAG_FORMAT:
		return choose_format(optarg, request);
	case FLAG_STACKS:
		if (request->has_stack_kind) {
			ui_error("--stacks takes one kind here; export each to a file of its own");
			return false;
		}
		request->has_stack_kind = true;
		return flags_choice("stacks", optarg,
				    (const char *[]){ stack_kind_names[STACK_CPU],
						      stack_kind_names[STACK_OFF_CPU],
						      stack_kind_names[STACK_WAKER], "sections" },
				    STACK_KIND_COUNT + 1, &request->stack_kind);
	case FLAG_FROM:
		return input_flags_moment(flags, &request->from);
	case FLAG_TO:
		return input_flags_moment(flags, &request->to);
	default:
		return false;
	}
}

static void warn_of_inputs(const struct plan *plan, const struct export_format *format)
{
	for (const struct plan_part *part = plan->parts; part < plan->parts + plan->count; part++) {
		input_flags_warn(part->input->path, &part->info);
		if (format->is_profile || format == &export_gprof)
			continue;
		if (part->info.machine.features & FEATURE_ANY_STACKS && format != &export_perfetto)
			ui_warn("the stacks of %s are left out; pprof, folded and svg hold them.",
				part->input->path);
		input_flags_print_lacks(part->input->path, part->info.machine.features, ui_say);
		if (part->info.counter_readings && format != &export_perfetto)
			ui_warn("the polled counters of %s are left out; only --format perfetto holds them.",
				part->input->path);
	}
}

static void say_overlaps(const struct overlap_counts *overlaps)
{
	if (overlaps->repeats)
		ui_say("The inputs overlap: %s events that were recorded twice are used once.",
		       units_count(overlaps->repeats).text);
	if (overlaps->unmerged)
		ui_warn("inputs that each hide other tasks overlap; the scheduler events of the first are used there, and %s of the others' are left out.",
			units_count(overlaps->unmerged).text);
}

/* Inputs that overlap are open together, and a program can have thousands of workers. */
static void allow_many_files(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

static int check_sections(const struct plan *plan, struct schedscope_error *err)
{
	for (size_t i = 0; i < plan->count; i++)
		if (plan->parts[i].info.sections)
			return 0;
	return error_set(err, -ENODATA,
			 "%s has no sections; a program marks them with <schedscope/instrument.h>",
			 plan->inputs[0].path);
}

static int choose_stacks(const struct export_request *request, const struct plan *plan,
			 struct export_job *job, struct schedscope_error *err)
{
	bool is_given = request->has_stack_kind;

	for (job->stack_kind = 0; job->stack_kind < STACK_KIND_COUNT; job->stack_kind++)
		for (size_t i = 0; i < plan->count && (!is_given || job->stack_kind == request->stack_kind);
		     i++)
			if (plan->parts[i].info.machine.features & FEATURE_STACKS(job->stack_kind))
				return 0;
	job->of_sections =
		is_given ? request->stack_kind == STACK_KIND_COUNT : check_sections(plan, NULL) == 0;
	if (job->of_sections)
		return check_sections(plan, err);

	const char *wanted = stack_kind_names[is_given ? request->stack_kind : STACK_CPU];

	return error_set(err, -ENODATA,
			 "%s has no %s stacks; record them with 'schedscope record --stacks %s'",
			 plan->inputs[0].path, wanted, wanted);
}

static int write_export(struct export_request *request, struct plan *plan, struct output_file *output,
			struct schedscope_error *err)
{
	struct progress progress = { 0 };
	struct reader_options reading = input_flags_with_progress(&progress);
	struct export_job job = { .left_out = &request->left_out };

	reading.skip_tracepoints = request->format->is_profile;
	reading.skip_stacks = !request->format->is_profile && request->format != &export_perfetto;

	int rc = plan_make(plan, request->inputs, request->input_count, &reading, err);

	if (rc == 0)
		rc = plan_window(plan, request->from, request->to, &job.window, &job.start, err);
	if (rc == 0)
		input_flags_warn_of_window(request->from, job.window, job.start);
	if (rc == 0 && request->format->is_profile)
		rc = choose_stacks(request, plan, &job, err);
	if (rc == 0 && request->format == &export_gprof)
		rc = check_sections(plan, err);
	if (rc == 0)
		rc = output_open(output, request->output, err);
	job.fd = output->fd;
	job.overlaps = request->overlaps;
	signals_remove_on_exit(output->temporary);
	if (rc == 0)
		rc = export_run(plan, request->format, job, &reading, err);
	progress_clear(&progress);
	return rc < 0 ? rc : output_file_commit(output, err);
}

static int run(struct export_request *request)
{
	struct schedscope_error err;
	struct output_file output = { .fd = -1 };
	struct plan plan = { 0 };

	if (!request->output)
		return ui_usage_error(
			"say where to write with -o, such as -o cut.pftrace, -o trace.json or -o trace.csv");
	if (!request->format && !(request->format = format_by_extension(request->output)))
		return ui_usage_error(
			"the extension of %s names no format; add --format perfetto, json, csv, pprof, folded, svg or gprof",
			request->output);
	if (request->has_stack_kind && !request->format->is_profile)
		return ui_usage_error("--stacks goes with the formats pprof, folded and svg");
	if (request->format->is_binary && output_names_stdout(request->output) && isatty(STDOUT_FILENO))
		return ui_usage_error(
			"that format is binary and standard output is a terminal; redirect it, or use -o FILE");
	if (!request->input_count)
		request->inputs[request->input_count++].path = DEFAULT_TRACE_PATH;
	allow_many_files();

	int rc = write_export(request, &plan, &output, &err);
	off_t size = lseek(output.fd, 0, SEEK_CUR);
	int close_rc = output_file_close(&output, rc < 0 ? NULL : &err);

	signals_remove_on_exit(NULL);
	if (rc == 0 && close_rc == 0) {
		warn_of_inputs(&plan, request->format);
		say_overlaps(request->overlaps);
		ledger_text_print_all(&request->left_out, ui_say);
		if (output.is_regular)
			ui_say("Wrote %s: %s, %u machine%s.", output.label, units_size((uint64_t)size).text,
			       plan.machines, plan.machines == 1 ? "" : "s");
	}
	plan_release(&plan);
	return rc < 0 || close_rc < 0 ? ui_fail(&err) : EXIT_SUCCESS;
}

int export_main(int argc, char **argv)
{
	struct flags flags = { .argc = argc, .argv = argv, .options = options };
	SCOPED(free) struct plan_input *inputs = calloc((size_t)argc, sizeof(*inputs));
	struct export_request request = { .inputs = inputs, .overlaps = &(struct overlap_counts){ 0 } };

	if (!inputs)
		return ui_error("out of memory"), EXIT_FAILURE;
	for (int flag; (flag = flags_next(&flags)) != FLAGS_END;) {
		if (flag == 'h') {
			fputs(help, stdout);
			return EXIT_SUCCESS;
		}
		if (!apply_flag(&flags, flag, &request))
			return EXIT_USAGE;
	}
	return run(&request);
}
