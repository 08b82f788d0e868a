/* schedscope report: its flags. */
#include "base/string_list.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/input_flags.h"
#include "export/report_run.h"
#include "render/words.h"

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

/* The command line, as far as it has been read. */
struct report_flags {
	struct report_request request;
	const char *name; /* These three are NULL until they are given. */
	const char *variant;
	const char *sort;
	struct id_list tids;
	struct id_list pids;
	struct string_list comms;
};

static struct words list_reports(void)
{
	const char *names[REPORT_TYPE_LIMIT];

	for (size_t i = 0; i < report_type_count; i++)
		names[i] = report_types[i].variant ? NULL : report_types[i].name;
	return words_list(names, report_type_count, "or");
}

static struct words list_reports_with_min(void)
{
	char commands[REPORT_TYPE_LIMIT][32];
	const char *names[REPORT_TYPE_LIMIT];

	for (size_t i = 0; i < report_type_count; i++) {
		snprintf(commands[i], sizeof(commands[i]), "'report %s'", report_types[i].name);
		names[i] = report_types[i].takes_min && !report_types[i].variant ? commands[i] : NULL;
	}
	return words_list(names, report_type_count, "and");
}

static bool take_path(struct report_request *request)
{
	if (request->path) {
		ui_error("a report is %s, and reads one file, not both '%s' and '%s'; "
			 "'schedscope export' merges traces",
			 list_reports().text, request->path, optarg);
		return false;
	}
	request->path = optarg;
	return true;
}

/* An operand is the name of a report, or else the file. */
static bool take_operand(struct report_flags *given)
{
	struct suggestion suggestion = { .word = optarg };

	if (!given->name && report_type_find(optarg, NULL)) {
		given->name = optarg;
		return true;
	}
	for (size_t i = 0; !given->name && i < report_type_count; i++)
		suggestion_consider(&suggestion, report_types[i].name);
	if (suggestion.best && access(optarg, F_OK) != 0) {
		ui_error("there is no report or file '%s'; did you mean '%s'?", optarg, suggestion.best);
		return false;
	}
	return take_path(&given->request);
}

static bool take_comm(struct string_list *comms)
{
	if (string_list_add(comms, "%s", optarg))
		return true;
	ui_error("out of memory");
	return false;
}

static bool take_grouping(struct report_options *asked)
{
	static const char *const names[GROUPING_COUNT] = { "thread", "process", "comm", "cgroup" };
	size_t choice = 0;

	asked->has_grouping = flags_choice("by", optarg, names, GROUPING_COUNT, &choice);
	asked->grouping = (enum grouping)choice;
	return asked->has_grouping;
}

static bool apply_flag(const struct flags *flags, int flag, struct report_flags *given)
{
	struct report_request *request = &given->request;

	switch (flag) {
	case FLAGS_OPERAND:
		return take_operand(given);
	case 'i':
		return take_path(request);
	case FLAG_TID:
		return flags_ids(flags, &given->tids);
	case 'p':
		return flags_ids(flags, &given->pids);
	case FLAG_COMM:
		return take_comm(&given->comms);
	case FLAG_FROM:
		return input_flags_moment(flags, &request->from);
	case FLAG_TO:
		return input_flags_moment(flags, &request->to);
	case FLAG_BY:
		return take_grouping(&request->options);
	case FLAG_SORT:
		given->sort = optarg;
		return true;
	case FLAG_MIN:
		request->options.has_min = true;
		return flags_duration(flags, &request->options.min);
	case FLAG_TOP:
		return flags_number(flags, 1, &request->options.top);
	case FLAG_MACHINE:
		request->has_machine = true;
		return flags_number(flags, 0, &request->machine);
	case FLAG_ALL:
		request->options.all = true;
		return true;
	case FLAG_JSON:
		request->form = REPORT_JSON;
		return true;
	case FLAG_SLEEPS:
		given->variant = "sleeps";
		return true;
	default:
		return false;
	}
}

/* Finds the report's row, and checks the flags against what that takes. Returns an exit status. */
static int choose_report(struct report_flags *given)
{
	const struct report_type *type = report_type_find(given->name, given->variant);
	struct report_options *asked = &given->request.options;

	if (!type)
		return ui_usage_error("--%s goes with 'report %s'", given->variant,
				      report_type_find(NULL, given->variant)->name);
	if (given->sort && !type->sort_keys)
		return ui_usage_error("%s", type->sort_refusal);
	if (asked->has_min && !type->takes_min)
		return ui_usage_error("--min goes with %s", list_reports_with_min().text);
	if (asked->has_grouping && !(type->groupings & 1U << asked->grouping))
		return ui_usage_error("%s", type->grouping_refusal);
	if (given->sort &&
	    !flags_choice("sort", given->sort, type->sort_keys, type->sort_key_count, &asked->sort_key))
		return EXIT_USAGE;
	asked->has_sort_key = given->sort != NULL;
	given->request.type = type;
	return EXIT_SUCCESS;
}

static int run(struct report_flags *given)
{
	struct report_request request = given->request;
	struct progress progress = { 0 };
	struct schedscope_error err;

	if (!request.path)
		request.path = DEFAULT_TRACE_PATH;
	if (strcmp(request.path, "-") == 0 && isatty(STDIN_FILENO))
		return ui_usage_error("standard input is a terminal; pipe a trace in, or name a file");
	request.tids = given->tids.items;
	request.pids = given->pids.items;
	request.comms = (const char *const *)given->comms.items;
	request.feedback = input_flags_feedback(&progress);
	return report_run(&request, stdout, &err) < 0 ? ui_fail(&err) : EXIT_SUCCESS;
}

static int parse_and_run(int argc, char **argv, struct report_flags *given)
{
	struct flags flags = { .argc = argc, .argv = argv, .options = options };

	for (int flag; (flag = flags_next(&flags)) != FLAGS_END;) {
		if (flag == 'h') {
			fputs(help, stdout);
			return EXIT_SUCCESS;
		}
		if (!apply_flag(&flags, flag, given))
			return EXIT_USAGE;
	}

	int status = choose_report(given);

	return status == EXIT_SUCCESS ? run(given) : status;
}

int report_main(int argc, char **argv)
{
	struct report_flags given = { 0 };
	int status = parse_and_run(argc, argv, &given);

	free(given.tids.items);
	free(given.pids.items);
	string_list_release(&given.comms);
	return status;
}
