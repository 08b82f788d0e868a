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
	"More to record:\n"
	"  -e, --event EVENTS    tracepoints: GROUP/NAME, globs, lists, !EXCLUDED, or the presets irq,\n"
	"                        syscalls, block, net, memory, power, workqueue and signals; see\n"
	"                        'schedscope list'\n"
	"      --filter EXPR     on the fields of the -e before it: 'bytes > 4096 && comm ~ \"redis*\"'\n"
	"      --poll COUNTERS   cpu, meminfo, vmstat, pressure, process-memory; each second, or as in\n"
	"                        meminfo/MemFree@100ms\n"
	"      --stacks KINDS    cpu (also -g): what runs; offcpu: where threads block; waker: what ends that\n"
	"  -F, --frequency HZ    of cpu stacks (99)\n"
	"      --min-block DURATION    the shortest block that gets stacks (1ms)\n"
	"      --flows           draw arrows from wakeups, forks, work, block requests and signals\n"
	"  -c, --config FILE     a Perfetto text config, or - for stdin\n"
	"\n"
	"Choosing tasks, with their children. This limits -e, stacks, --cmdline and process-memory:\n"
	"  -p, --pid PID, --tid TID, --comm GLOB, --cgroup PATH    repeatable; any of them chooses\n"
	"      --only-cmd        choose CMD\n"
	"      --hide-others     also leave other tasks' switches out, and draw their time as [filtered]\n"
	"\n"
	"Examples:\n"
	"  sudo schedscope record -t 5s\n"
	"  sudo schedscope record -o build.pftrace --user \"$USER\" -- make -j8\n"
	"  sudo schedscope record -t 5s -e irq,syscalls --comm redis-server\n"
	"  sudo schedscope record --stacks cpu,offcpu --only-cmd -- ./server\n"
	"  ssh server sudo schedscope record -t 10s -o - >server.pftrace\n";

enum {
	FLAG_NO_COMPRESS = FLAG_AFTER_SELECTION,
	FLAG_ONLY_CMD,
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
	{ "only-cmd", no_argument, NULL, FLAG_ONLY_CMD },
	SELECTION_OPTIONS,
	{ "help", no_argument, NULL, 'h' },
	/* Habits from perf and perfetto. */
	{ "all-cpus", no_argument, NULL, 'a' },
	{ "txt", no_argument, NULL, FLAG_TXT },
	{ 0 },
};

/* Perfetto's users give GROUP/NAME as operands. A program at such a path is still a command. */
static bool names_an_event(const char *word)
{
	size_t group = strspn(word, "abcdefghijklmnopqrstuvwxyz0123456789_-");

	return group && word[group] == '/' && !strpbrk(word + group + 1, "/.") && access(word, F_OK) != 0;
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
	case FLAG_ONLY_CMD:
		capture->flags |= SCHEDSCOPE_CAPTURE_ONLY_CHILDREN;
		return true;
	case FLAG_USER:
		request->user = optarg;
		return true;
	case FLAG_READY_FD:
		return read_ready_fd(flags, &request->ready_fd);
	default:
		return selection_apply_flag(&request->selection, flags, flag);
	}
}

static int check(const struct record_request *request)
{
	bool to_stdout = strcmp(request->path, "-") == 0;

	if (request->user && !request->command)
		return ui_usage_error("--user says whom to run a command as; add one after --");
	if (request->options.flags & SCHEDSCOPE_CAPTURE_ONLY_CHILDREN && !request->command)
		return ui_usage_error("--only-cmd chooses a command and its children; add one after --");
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

	*request = (struct record_request){ .options.size = sizeof(request->options), .ready_fd = -1 };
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
		if (optind == argc || strcmp(argv[optind - 1], "--") == 0 || !names_an_event(argv[optind]))
			break;
		if (!selection_add_event(&request->selection, argv[optind++]))
			return EXIT_USAGE;
	}
	request->command = optind < argc ? argv + optind : NULL;
	if (!selection_finish(&request->selection, &request->options))
		return EXIT_USAGE;
	if (!request->path)
		request->path = request->selection.config.output_path;
	if (!request->path)
		request->path = DEFAULT_TRACE_PATH;
	return check(request);
}
