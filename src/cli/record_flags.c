#include "cli/record_flags.h"

#include <fcntl.h>
#include <string.h>

#include "base/units.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/ui.h"

static const char help[] =
	"Usage: schedscope record [OPTIONS] [-- CMD ARG...]\n"
	"\n"
	"Records the whole system's scheduler until -t, -s, Ctrl-C or the end of CMD. Needs root.\n"
	"\n"
	"Options:\n"
	"  -o, --output FILE     where to write, or - for stdout (trace.pftrace); an existing file\n"
	"                        becomes FILE.old\n"
	"  -t, --time DURATION   stop after this long: 500ms, 1.5s, 2m\n"
	"  -s, --size SIZE       stop before the file outgrows this: 512K, 64M, 1G\n"
	"  -b, --buffer SIZE     kernel ring memory, in total (10M, more on large machines); raise it\n"
	"                        if events are lost\n"
	"      --no-compress     write a file about three times as large, for a little less CPU\n"
	"      --no-interrupts   do not watch interrupts and timers: cheaper under heavy network load,\n"
	"                        but reports cannot name them as causes\n"
	"      --cmdline         record command lines, which can hold secrets, and not only names\n"
	"      --user NAME       run CMD as this user\n"
	"      --ready-fd FD     write a newline to this descriptor once recording has begun\n"
	"      --verbose         show libbpf's and the verifier's log\n"
	"  -h, --help            show this help\n"
	"\n"
	"Examples:\n"
	"  sudo schedscope record -t 5s\n"
	"  sudo schedscope record -o build.pftrace --user \"$USER\" -- make -j8\n"
	"  ssh server sudo schedscope record -t 10s -o - >server.pftrace\n";

enum {
	FLAG_NO_COMPRESS = FLAGS_LONG_ONLY,
	FLAG_NO_INTERRUPTS,
	FLAG_CMDLINE,
	FLAG_USER,
	FLAG_READY_FD,
	FLAG_VERBOSE,
	FLAG_TXT
};

static const struct option options[] = {
	{ "output", required_argument, NULL, 'o' },
	{ "time", required_argument, NULL, 't' },
	{ "size", required_argument, NULL, 's' },
	{ "buffer", required_argument, NULL, 'b' },
	{ "no-compress", no_argument, NULL, FLAG_NO_COMPRESS },
	{ "no-interrupts", no_argument, NULL, FLAG_NO_INTERRUPTS },
	{ "cmdline", no_argument, NULL, FLAG_CMDLINE },
	{ "user", required_argument, NULL, FLAG_USER },
	{ "ready-fd", required_argument, NULL, FLAG_READY_FD },
	{ "verbose", no_argument, NULL, FLAG_VERBOSE },
	{ "help", no_argument, NULL, 'h' },
	/* Habits from perf and perfetto. */
	{ "all-cpus", no_argument, NULL, 'a' },
	{ "call-stacks", no_argument, NULL, 'g' },
	{ "txt", no_argument, NULL, FLAG_TXT },
	{ 0 },
};

/* Perfetto's users name these as operands. */
static const char *const recorded_events[] = {
	"sched/sched_switch",	    "sched/sched_waking",	"sched/sched_migrate_task",
	"sched/sched_process_exec", "sched/sched_process_exit", "sched/sched_process_free",
	"task/task_newtask",	    "task/task_rename",
};

static bool is_recorded_event(const char *word)
{
	for (size_t i = 0; i < ARRAY_SIZE(recorded_events); i++)
		if (strcmp(word, recorded_events[i]) == 0)
			return true;
	return false;
}

static bool read_time(const struct flags *flags, uint64_t *ns)
{
	if (optarg[strspn(optarg, "0123456789")] || !optarg[strspn(optarg, "0")])
		return flags_duration(flags, ns);
	ui_error("-t takes a duration with a unit, such as -t %ss; unlike perf's -t, it is not a thread id",
		 optarg);
	return false;
}

static bool read_size(const struct flags *flags, uint64_t least, uint64_t most, uint64_t *bytes)
{
	if (!flags_size(flags, bytes))
		return false;
	if (*bytes >= least && *bytes <= most)
		return true;
	ui_error("--%s must be at %s %s", flags->name, *bytes < least ? "least" : "most",
		 units_size(*bytes < least ? least : most).text);
	return false;
}

static bool read_ready_fd(const struct flags *flags, int32_t *fd)
{
	if (!flags_number(flags, 0, fd))
		return false;

	int mode = fcntl(*fd, F_GETFL);

	if (mode < 0 || (mode & O_ACCMODE) == O_RDONLY) {
		ui_error(
			"--ready-fd: descriptor %d is not open for writing; sudo closes those above 2, so use 1 there",
			*fd);
		return false;
	}
	if (*fd > STDERR_FILENO)
		fcntl(*fd, F_SETFD, FD_CLOEXEC);
	return true;
}

static bool apply_flag(const struct flags *flags, int flag, struct record_request *request)
{
	struct schedscope_capture_options *capture = &request->options;

	switch (flag) {
	case 'o':
		request->path = optarg;
		return true;
	case 't':
		return read_time(flags, &capture->duration_ns);
	case 's':
		return read_size(flags, SCHEDSCOPE_CAPTURE_MIN_SIZE_LIMIT, UINT64_MAX, &capture->size_limit);
	case 'b':
		return read_size(flags, SCHEDSCOPE_CAPTURE_MIN_BUFFER, SCHEDSCOPE_CAPTURE_MAX_BUFFER,
				 &capture->buffer_bytes);
	case FLAG_NO_COMPRESS:
		capture->flags |= SCHEDSCOPE_CAPTURE_NO_COMPRESS;
		return true;
	case FLAG_NO_INTERRUPTS:
		capture->flags |= SCHEDSCOPE_CAPTURE_NO_INTERRUPTS;
		return true;
	case FLAG_CMDLINE:
		capture->flags |= SCHEDSCOPE_CAPTURE_CMDLINE;
		return true;
	case FLAG_VERBOSE:
		capture->flags |= SCHEDSCOPE_CAPTURE_LIBBPF_LOG;
		return true;
	case FLAG_USER:
		request->user = optarg;
		return true;
	case FLAG_READY_FD:
		return read_ready_fd(flags, &request->ready_fd);
	case 'g':
		ui_warn("-g is ignored: stacks are not recorded");
		return true;
	default:
		return flag != FLAGS_ERROR;
	}
}

static int check(const struct record_request *request)
{
	bool to_stdout = strcmp(request->path, "-") == 0;

	if (request->user && !request->command)
		return ui_usage_error("--user says whom to run a command as; add one after --");
	if (to_stdout && isatty(STDOUT_FILENO))
		return ui_usage_error(
			"a trace is binary and standard output is a terminal; redirect it, or use -o FILE");
	if (to_stdout && request->ready_fd == STDOUT_FILENO)
		return ui_usage_error("--ready-fd 1 would write into the trace; choose another descriptor");
	return RECORD_PROCEED;
}

int record_parse_flags(int argc, char **argv, struct record_request *request)
{
	struct flags flags = { .argc = argc, .argv = argv, .options = options, .stop_at_operand = true };

	*request = (struct record_request){ .options.size = sizeof(request->options),
					    .path = DEFAULT_TRACE_PATH,
					    .ready_fd = -1 };
	for (;;) {
		int flag = flags_next(&flags);

		if (flag == 'h') {
			fputs(help, stdout);
			return EXIT_SUCCESS;
		}
		if (flag != FLAGS_END && !apply_flag(&flags, flag, request))
			return EXIT_USAGE;
		if (flag != FLAGS_END)
			continue;
		if (optind == argc || strcmp(argv[optind - 1], "--") == 0 || !is_recorded_event(argv[optind]))
			break;
		optind++;
	}
	request->command = optind < argc ? argv + optind : NULL;
	return check(request);
}
