#include "cli/record_flags.h"

#include <string.h>

#include "base/clock.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/output.h"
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
	"      --no-apps         do not record the sections of instrumented programs\n"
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
	"Waiting for a stall, and saving only the moments around it:\n" TRIGGER_HELP
	"      --window DURATION keep this much from before it (10s); alone, save this much at the end.\n"
	"                        SIGUSR2 saves it and goes on\n"
	"      --after DURATION  and this much of the aftermath (1s)\n"
	"      --count N         end after this many traces (1); the second is FILE-2, and so on\n"
	"      --cooldown DURATION, --memory SIZE    as for the daemon (0s, 64M)\n"
	"\n"
	"Examples:\n"
	"  sudo schedscope record -t 5s\n"
	"  sudo schedscope record -o build.pftrace --user \"$USER\" -- make -j8\n"
	"  sudo schedscope record -t 5s -e irq,syscalls --comm redis-server\n"
	"  sudo schedscope record --stacks cpu,offcpu --only-cmd -- ./server\n"
	"  sudo schedscope record --trigger 'latency>80ms,comm=redis-server' --window 5s\n"
	"  ssh server sudo schedscope record -t 10s -o - >server.pftrace\n";

enum {
	FLAG_ONLY_CMD = FLAG_AFTER_CAPTURE_FLAGS,
	FLAG_USER,
	FLAG_COUNT,
	FLAG_TXT
};

static const struct option options[] = {
	{ "output", required_argument, NULL, 'o' },
	{ "time", required_argument, NULL, 't' },
	{ "size", required_argument, NULL, 's' },
	{ "user", required_argument, NULL, FLAG_USER },
	{ "only-cmd", no_argument, NULL, FLAG_ONLY_CMD },
	{ "count", required_argument, NULL, FLAG_COUNT },
	CAPTURE_FLAGS_OPTIONS,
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

static bool apply_flag(const struct flags *flags, int flag, struct record_request *request)
{
	struct schedscope_capture_options *capture = &request->capture_flags.options;

	switch (flag) {
	case 'o':
		request->path = optarg;
		return true;
	case 't':
		return read_time(flags, &capture->duration_ns);
	case 's':
		return flags_size_within(flags, SCHEDSCOPE_CAPTURE_MIN_SIZE_LIMIT, UINT64_MAX,
					 &capture->size_limit);
	case FLAG_ONLY_CMD:
		capture->flags |= SCHEDSCOPE_CAPTURE_ONLY_CHILDREN;
		return true;
	case FLAG_USER:
		request->user = optarg;
		return true;
	case FLAG_COUNT:
		request->capture_flags.flight_flag = flags->name;
		return flags_number(flags, 1, &request->count);
	default:
		return capture_flags_apply_flag(&request->capture_flags, flags, flag);
	}
}

static int check(const struct record_request *request)
{
	const struct capture_flags *capture_flags = &request->capture_flags;
	bool to_stdout = output_names_stdout(request->path);

	if (capture_flags->flight_flag && !capture_flags->flight.trigger_count && !capture_flags->has_window)
		return ui_usage_error("--%s goes with --trigger", capture_flags->flight_flag);
	if (request->count > 1 && !capture_flags->flight.trigger_count)
		return ui_usage_error("--count goes with --trigger");
	if (capture_flags->flight_flag && capture_flags->options.size_limit)
		return ui_usage_error(
			"with --trigger or --window, limit the size with --memory and not with -s");
	if (request->count > 1 && output_names_stream(request->path))
		return ui_usage_error(
			"several traces cannot share standard output, a pipe or a device; use -o FILE with --count");
	if (request->user && !request->command)
		return ui_usage_error("--user says whom to run a command as; add one after --");
	if (request->capture_flags.options.flags & SCHEDSCOPE_CAPTURE_ONLY_CHILDREN && !request->command)
		return ui_usage_error("--only-cmd chooses a command and its children; add one after --");
	if (to_stdout && isatty(STDOUT_FILENO))
		return ui_usage_error(
			"a trace is binary and standard output is a terminal; redirect it, or use -o FILE");
	if (to_stdout && request->capture_flags.ready_fd == STDOUT_FILENO)
		return ui_usage_error("--ready-fd 1 would write into the trace; choose another descriptor");
	return RECORD_PROCEED;
}

int record_parse_flags(int argc, char **argv, struct record_request *request)
{
	struct flags flags = { .argc = argc, .argv = argv, .options = options, .stop_at_operand = true };

	capture_flags_init(&request->capture_flags, 10 * NS_PER_S, 0);
	request->count = 1;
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
		if (!event_flags_add_event(&request->capture_flags.event_flags, argv[optind++]))
			return EXIT_USAGE;
	}
	request->command = optind < argc ? argv + optind : NULL;
	if (!event_flags_finish(&request->capture_flags.event_flags, &request->capture_flags.options))
		return EXIT_USAGE;
	if (!request->path)
		request->path = request->capture_flags.event_flags.config.output_path;
	if (!request->path)
		request->path = DEFAULT_TRACE_PATH;
	return check(request);
}
