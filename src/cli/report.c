/* schedscope report: its flags, and reading the trace. */
#include "cli/report.h"

#include <string.h>

#include "base/text.h"
#include "cli/commands.h"

static const char help[] =
	"Usage: schedscope report [summary|latency|why|stacks|sections] [FILE] [OPTIONS]\n"
	"\n"
	"Reads a trace of ours or of Perfetto's (trace.pftrace; - for stdin; gzip is fine). Needs no root.\n"
	"\n"
	"Reports:\n"
	"  summary        time in each state, CPU use and losses (the default)\n"
	"  latency        percentiles and a histogram of waits for a CPU\n"
	"  why            the cause of the longest waits, and who held the CPU meanwhile\n"
	"  why --sleeps   the longest sleeps, and the chain of wakers back to whoever was late\n"
	"  stacks         the top functions and stacks, on and off CPU\n"
	"  sections       what the sections of instrumented programs took, and how much of it was waiting\n"
	"\n"
	"Options:\n"
	"      --tid TID, -p, --pid PID, --comm GLOB   report on these threads only; repeatable\n"
	"      --from T, --to T   report on this part only: 1.5s from the start, 10:39:55.2, or\n"
	"                         2026-03-01T10:39:55Z\n"
	"      --by GROUP         summary, latency, stacks: thread, process, comm or cgroup\n"
	"      --sort KEY         summary: running, runnable, sleeping, blocked, wakeups, preemptions, max\n"
	"                         latency: max, total, waits, p50, p99, p999\n"
	"                         sections: total, self, count, p50, p99, max\n"
	"      --min DURATION     latency, why: the shortest wait or sleep that counts as long (1ms)\n"
	"      --top N            show this many rows\n"
	"      --all              show every row, and sleeps that a timer ended\n"
	"      --machine N        of a merged trace, from 0\n"
	"      --json             print JSON, with every thread\n"
	"  -h, --help             show this help\n"
	"\n"
	"Examples:\n"
	"  schedscope report latency --by comm\n"
	"  schedscope report why trace.pftrace --comm redis-server\n"
	"  schedscope report why --sleeps --tid 614 --from 1.5s --to 2s\n";

enum {
	FLAG_TID = FLAGS_LONG_ONLY,
	FLAG_COMM,
	FLAG_FROM,
	FLAG_TO,
	FLAG_BY,
	FLAG_SORT,
	FLAG_MIN,
	FLAG_TOP,
	FLAG_ALL,
	FLAG_MACHINE,
	FLAG_JSON,
	FLAG_SLEEPS
};

static const struct option options[] = {
	{ "tid", required_argument, NULL, FLAG_TID },
	{ "pid", required_argument, NULL, 'p' },
	{ "comm", required_argument, NULL, FLAG_COMM },
	{ "from", required_argument, NULL, FLAG_FROM },
	{ "to", required_argument, NULL, FLAG_TO },
	{ "by", required_argument, NULL, FLAG_BY },
	{ "sort", required_argument, NULL, FLAG_SORT },
	{ "min", required_argument, NULL, FLAG_MIN },
	{ "top", required_argument, NULL, FLAG_TOP },
	{ "all", no_argument, NULL, FLAG_ALL },
	{ "machine", required_argument, NULL, FLAG_MACHINE },
	{ "json", no_argument, NULL, FLAG_JSON },
	{ "sleeps", no_argument, NULL, FLAG_SLEEPS },
	{ "input", required_argument, NULL, 'i' }, /* perf's habit. */
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

enum kind {
	KIND_SUMMARY,
	KIND_LATENCY,
	KIND_WHY,
	KIND_STACKS,
	KIND_SECTIONS,
	KIND_UNSET
};
static const char *const kind_names[] = { "summary", "latency", "why", "stacks", "sections" };
static const char *const grouping_names[] = { "thread", "process", "comm", "cgroup" };

static bool take_path(struct report *report)
{
	if (report->path)
		ui_error(
			"a report is summary, latency, why, stacks or sections, and reads one file, not both '%s' and '%s'; "
			"'schedscope export' merges traces",
			report->path, optarg);
	return !report->path && (report->path = optarg);
}

static bool take_operand(struct report *report, enum kind *kind)
{
	struct suggestion suggestion = { .word = optarg };

	for (enum kind candidate = 0; *kind == KIND_UNSET && candidate < KIND_UNSET; candidate++) {
		if (strcmp(optarg, kind_names[candidate]) == 0) {
			*kind = candidate;
			return true;
		}
		suggestion_consider(&suggestion, kind_names[candidate]);
	}
	if (suggestion.best && access(optarg, F_OK) != 0)
		ui_error("there is no report or file '%s'; did you mean '%s'?", optarg, suggestion.best);
	else
		return take_path(report);
	return false;
}

static bool apply_flag(const struct flags *flags, int flag, struct report *report)
{
	size_t choice = 0;

	switch (flag) {
	case FLAG_TID:
		return flags_ids(flags, &report->tids);
	case 'p':
		return flags_ids(flags, &report->pids);
	case FLAG_COMM:
		if (string_list_add(&report->comms, "%s", optarg))
			return true;
		ui_error("out of memory");
		return false;
	case FLAG_FROM:
		return input_flags_moment(flags, &report->from);
	case FLAG_TO:
		return input_flags_moment(flags, &report->to);
	case FLAG_BY:
		if (!flags_choice("by", optarg, grouping_names, ARRAY_SIZE(grouping_names), &choice))
			return false;
		report->grouping = (enum grouping)choice;
		report->has_grouping = true;
		return true;
	case FLAG_SORT:
		return (report->sort = optarg);
	case FLAG_MIN:
		return (report->has_min = flags_duration(flags, &report->min));
	case FLAG_TOP:
		return flags_number(flags, 1, &report->top);
	case FLAG_MACHINE:
		return flags_number(flags, 0, &report->machine);
	case 'i':
		return take_path(report);
	default:
		report->all |= flag == FLAG_ALL;
		report->json |= flag == FLAG_JSON;
		report->sleeps |= flag == FLAG_SLEEPS;
		return flag != FLAGS_ERROR;
	}
}

bool report_open(struct report *report)
{
	struct reader_options reading = input_flags_with_progress(&report->progress);
	struct schedscope_error err;

	reading.skip_tracepoints = !report->uses_tracepoints;
	reading.skip_cmdlines = true;
	reading.machine = (uint32_t)MAX(report->machine, 0);

	int rc = reader_open(report->path, &report->model, &reading, &report->reader, &err);

	if (rc == 0) {
		report->info = reader_info(report->reader);
		report->scope.tids = report->tids.items;
		report->scope.pids = report->pids.items;
		report->scope.comms = (const char *const *)report->comms.items;
		report->scope.model = &report->model;
		report->scope.machine = &report->info->machine;
		rc = window_resolve(report->from, report->to, report->info->start, report->scope.machine,
				    &report->scope.window, &err);
	}
	if (rc == 0 && report->needs_scheduler && scope_has(&report->scope, FEATURE_NO_SCHEDULER))
		rc = error_set(
			&err, -ENODATA,
			"%s is a program's own trace, with no scheduler events; use 'report sections', or run the program under 'schedscope record'",
			report->path);
	progress_clear(&report->progress);
	if (rc < 0)
		return !ui_fail(&err);
	reader_set_window(report->reader, report->scope.window);
	input_flags_warn_of_window(report->from, report->scope.window, report->info->start);
	return true;
}

bool report_read(struct report *report)
{
	const struct window *window = &report->scope.window;
	const struct trace_info *info = report->info;
	struct schedscope_error err;
	int rc = reader_run_until(report->reader, report->reads_past_window ? UINT64_MAX : window->to, &err);
	uint64_t end = rc > 0 ? info->end : window->to;

	progress_clear(&report->progress);
	if (rc >= 0 && end < window->from)
		rc = window_past_end(info->start, end, &err);
	if (rc < 0)
		return !ui_fail(&err);
	model_finish(&report->model, end);
	report->duration = MIN(end, window->to) - window->from;
	input_flags_warn(report->path, info);
	if (info->machines > 1 && report->machine < 0)
		ui_warn("%s holds %u machines; this is machine 0. Choose another with --machine.",
			report->path, info->machines);
	return true;
}

bool report_check(const struct report *report, const struct thread_table *threads)
{
	const struct scope *scope = &report->scope;

	if (report->model.out_of_memory) {
		ui_error("out of memory; report on less with --from and --to");
		return false;
	}
	if (threads && !threads->count && (scope->tids || scope->pids || scope->comms)) {
		ui_error("no thread matches; 'schedscope report summary %s --all' lists them",
			 shell_quote(report->path).text);
		return false;
	}
	return true;
}

bool report_sort_key(const struct report *report, const char *const *names, size_t count, size_t *key)
{
	return !report->sort || flags_choice("sort", report->sort, names, count, key);
}

static int run(struct report *report, enum kind kind)
{
	if (kind == KIND_UNSET)
		kind = report->sleeps ? KIND_WHY : KIND_SUMMARY;
	if (report->sleeps && kind != KIND_WHY)
		return ui_usage_error("--sleeps goes with 'report why'");
	if (kind == KIND_WHY && (report->sort || report->grouping != BY_THREAD))
		return ui_usage_error(
			"'report why' lists single waits, longest first; --by and --sort go with the other reports");
	if (kind == KIND_STACKS && report->sort)
		return ui_usage_error(
			"'report stacks' lists the largest first; --sort goes with summary, latency and sections");
	if (kind != KIND_LATENCY && kind != KIND_WHY && report->has_min)
		return ui_usage_error("--min goes with 'report latency' and 'report why'");
	if (strcmp(report->path, "-") == 0 && isatty(STDIN_FILENO))
		return ui_usage_error("standard input is a terminal; pipe a trace in, or name a file");
	report->needs_scheduler = kind != KIND_SECTIONS;
	report->uses_tracepoints = kind == KIND_WHY;
	if (kind == KIND_WHY)
		return report->sleeps ? report_sleeps(report) : report_why(report);
	if (kind == KIND_SECTIONS)
		return report->has_grouping
			       ? ui_usage_error(
					 "'report sections' groups by name; narrow it with --tid, --pid or --comm")
			       : report_sections(report);
	if (kind == KIND_STACKS)
		return report_stacks(report);
	return kind == KIND_LATENCY ? report_latency(report) : report_summary(report);
}

static int parse_and_run(int argc, char **argv, struct report *report)
{
	struct flags flags = { .argc = argc, .argv = argv, .options = options };
	enum kind kind = KIND_UNSET;

	for (int flag; (flag = flags_next(&flags)) != FLAGS_END;) {
		if (flag == 'h') {
			fputs(help, stdout);
			return EXIT_SUCCESS;
		}
		if (!(flag == FLAGS_OPERAND ? take_operand(report, &kind) : apply_flag(&flags, flag, report)))
			return EXIT_USAGE;
	}
	if (!report->path)
		report->path = DEFAULT_TRACE_PATH;
	return run(report, kind);
}

int report_main(int argc, char **argv)
{
	struct report report = { .min = 1000000, .machine = -1 };
	int status = parse_and_run(argc, argv, &report);

	free(report.tids.items);
	free(report.pids.items);
	string_list_release(&report.comms);
	reader_close(report.reader);
	model_release(&report.model);
	return status;
}
