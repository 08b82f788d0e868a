/* schedscope daemon */
#include "daemon/daemon.h"

#include <grp.h>
#include <string.h>

#include "base/clock.h"
#include "base/units.h"
#include "cli/capture_flags.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "cli/settings_file.h"
#include "cli/signals.h"
#include "cli/token_file.h"
#include "cli/ui.h"
#include "daemon/control.h"
#include "daemon/http.h"

#define DEFAULT_DIRECTORY "/var/lib/schedscope"
#define LAST_MESSAGES_TIMEOUT (2 * NS_PER_S)
#define LONGEST_PERIOD (NS_PER_S * 86400 * 365)

static const char help[] =
	"Usage: schedscope daemon [OPTIONS]\n"
	"\n"
	"Keeps the scheduler's last seconds in memory, and saves them on a trigger, on SIGUSR2, or for\n"
	"'schedscope snapshot'. It stays in the foreground until SIGTERM or Ctrl-C. Needs root.\n"
	"\n"
	"Options:\n"
	"      --window DURATION how much to keep (30s)\n"
	"      --memory SIZE     the most memory for that (64M)\n"
	"      --dir DIR         where files go (" DEFAULT_DIRECTORY ")\n"
	"      --socket PATH     for snapshot and status (" DEFAULT_SOCKET_PATH ")\n"
	"      --group NAME      let this group use the socket, read the files and fire triggers\n"
	"      --settings FILE   read long options from lines such as 'window = 30s'\n"
	"  -h, --help            show this help\n"
	"\n"
	"Triggers:\n" TRIGGER_HELP "      --after DURATION  also keep this much of the aftermath (1s)\n"
	"      --cooldown DURATION    how long a trigger rests after it has fired (1m)\n"
	"\n"
	"Keeping everything:\n"
	"      --rotate DURATION|SIZE    write every event, to a new file each 10m or each 100M\n"
	"      --profile-every DURATION  write pprof profiles; by default with --stacks cpu,offcpu\n"
	"      --keep COUNT|SIZE         remove the oldest: beyond 20 of each kind, or 2G in all\n"
	"      --keep-for DURATION       remove files older than this: 90m, 7d\n"
	"      --min-free SIZE           write nothing while the disk has less free (5% of it, at most 2G)\n"
	"\n"
	"For a fleet:\n"
	"      --listen ADDRESS:PORT     serve /metrics, /healthz and /debug/pprof\n"
	"      --token-file FILE         the bearer token for profiles; off loopback they need one\n"
	"      --max-cgroups N           the most cgroups with metrics of their own (100)\n"
	"\n"
	"It also takes record's -b, -e, --filter, --poll, --stacks, -F, --min-block, --flows, -c, -p, --tid,\n"
	"--comm, --cgroup, --hide-others, --cmdline, --no-interrupts, --no-apps, --ready-fd and --verbose.\n"
	"\n"
	"Examples:\n"
	"  sudo schedscope daemon --trigger 'latency>20ms,comm=redis-server' --keep 20\n"
	"  sudo schedscope daemon --rotate 10m --keep 2G --listen 127.0.0.1:9464 --stacks cpu\n";

enum {
	FLAG_DIR = FLAG_AFTER_CAPTURE_FLAGS,
	FLAG_SOCKET,
	FLAG_GROUP,
	FLAG_SETTINGS,
	FLAG_ROTATE,
	FLAG_KEEP,
	FLAG_KEEP_FOR,
	FLAG_MIN_FREE,
	FLAG_TOKEN_FILE,
	FLAG_PROFILE_EVERY,
	FLAG_LISTEN,
	FLAG_MAX_CGROUPS
};

enum {
	USUAL_CGROUPS = 100,
	MOST_CGROUPS = 10000
};

static const struct option options[] = {
	{ "dir", required_argument, NULL, FLAG_DIR },
	{ "socket", required_argument, NULL, FLAG_SOCKET },
	{ "group", required_argument, NULL, FLAG_GROUP },
	{ "settings", required_argument, NULL, FLAG_SETTINGS },
	{ "rotate", required_argument, NULL, FLAG_ROTATE },
	{ "keep", required_argument, NULL, FLAG_KEEP },
	{ "keep-for", required_argument, NULL, FLAG_KEEP_FOR },
	{ "min-free", required_argument, NULL, FLAG_MIN_FREE },
	{ "token-file", required_argument, NULL, FLAG_TOKEN_FILE },
	{ "profile-every", required_argument, NULL, FLAG_PROFILE_EVERY },
	{ "listen", required_argument, NULL, FLAG_LISTEN },
	{ "max-cgroups", required_argument, NULL, FLAG_MAX_CGROUPS },
	CAPTURE_FLAGS_OPTIONS,
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

struct daemon_request {
	struct capture_flags capture_flags;
	struct daemon_options options;
	char *settings; /* The file's text. */
	char token[TOKEN_SIZE];
};

static bool read_group(struct daemon_options *daemon)
{
	const struct group *group = getgrnam(optarg);
	char *end;
	unsigned long number = strtoul(optarg, &end, 10);

	if (!group && (*end || !*optarg || number >= (gid_t)-1)) {
		ui_error("--group: there is no group '%s'; create it with groupadd, or give a number",
			 optarg);
		return false;
	}
	daemon->socket_group = daemon->store.group = group ? group->gr_gid : (gid_t)number;
	daemon->store.group_reads = true;
	return true;
}

/* "10m" is ten minutes and "10M" ten mebibytes. */
static bool is_duration(const char *text)
{
	uint64_t ns;

	return !strchr(text, 'M') && units_parse_duration(text, &ns, NULL) == 0;
}

static bool read_rotation(const struct flags *flags, struct daemon_options *daemon)
{
	uint64_t value;

	daemon->rotate_period = daemon->rotate_size = 0;
	if (is_duration(optarg))
		return flags_duration_within(flags, 100 * NS_PER_MS, LONGEST_PERIOD, &daemon->rotate_period);
	if (units_parse_size(optarg, &value, NULL) == 0)
		return flags_size_within(flags, 16 * KIB, UINT64_MAX, &daemon->rotate_size);
	ui_error("--rotate: '%s' is neither a duration, such as 10m, nor a size, such as 100M", optarg);
	return false;
}

static bool read_keep(const struct flags *flags, struct retention *keep)
{
	int32_t count = 0;

	if (!optarg[strspn(optarg, "-0123456789")]) {
		if (!flags_number(flags, 1, &count))
			return false;
		keep->count = (uint64_t)count;
		return true;
	}
	if (!is_duration(optarg))
		return flags_size_within(flags, KIB, UINT64_MAX, &keep->bytes);
	ui_error(
		"--keep takes a count, or a size such as 60M or 2G, and '%s' is a duration; use --keep-for %s",
		optarg, optarg);
	return false;
}

/* "6M" could be months, and as minutes would remove nearly everything. */
static bool read_keep_for(const struct flags *flags, struct retention *keep)
{
	if (!strchr(optarg, 'M'))
		return flags_duration_within(flags, NS_PER_S, 10 * LONGEST_PERIOD, &keep->age);
	ui_error("--keep-for takes a duration in lower case, such as 90m or 180d; for a size, use --keep %s",
		 optarg);
	return false;
}

static bool read_cgroup_limit(const struct flags *flags, uint32_t *limit)
{
	int32_t count = 0;

	if (!flags_number(flags, 0, &count))
		return false;
	if (count > MOST_CGROUPS)
		ui_error("--max-cgroups must be at most %d", MOST_CGROUPS);
	*limit = (uint32_t)count;
	return count <= MOST_CGROUPS;
}

static bool apply_flag(void *context, const struct flags *flags, int flag)
{
	struct daemon_request *request = context;
	struct daemon_options *daemon = &request->options;
	struct schedscope_error err;

	switch (flag) {
	case FLAG_DIR:
		daemon->needs_store = true;
		return (daemon->store.path = optarg);
	case FLAG_SOCKET:
		return (daemon->socket = optarg);
	case FLAG_GROUP:
		return read_group(daemon);
	case FLAG_ROTATE:
		return read_rotation(flags, daemon);
	case FLAG_KEEP:
		return read_keep(flags, &daemon->store.keep);
	case FLAG_KEEP_FOR:
		return read_keep_for(flags, &daemon->store.keep);
	case FLAG_MIN_FREE:
		return flags_size_within(flags, 0, INT64_MAX, &daemon->store.min_free);
	case FLAG_TOKEN_FILE:
		daemon->token = request->token;
		return flags_accept(flags, token_file_read(optarg, request->token, &err), &err);
	case FLAG_PROFILE_EVERY:
		return flags_duration_within(flags, NS_PER_S, LONGEST_PERIOD, &daemon->profile_period);
	case FLAG_LISTEN:
		return flags_accept(flags, http_check_address(daemon->listen = optarg, &err), &err);
	case FLAG_MAX_CGROUPS:
		return read_cgroup_limit(flags, &daemon->cgroup_limit);
	case FLAG_SETTINGS:
	case 'h':
		ui_error("--%s goes on the command line, and only once", flags->name);
		return false;
	case FLAGS_OPERAND:
		ui_error(
			"the daemon runs no command and takes no '%s'; a file of settings goes after --settings",
			optarg);
		return false;
	default:
		return capture_flags_apply_flag(&request->capture_flags, flags, flag);
	}
}

/* The schedscope_trigger() of root and --group fires, unless a trigger says whose does. */
static void hear_programs(struct flight_options *flight)
{
	for (size_t i = 0; i < flight->trigger_count; i++)
		if (flight->triggers[i].kind == TRIGGER_APP)
			return;
	if (flight->trigger_count == TRIGGER_LIMIT)
		return;
	trigger_parse("app", &flight->triggers[flight->trigger_count], NULL);
	flight->triggers[flight->trigger_count++].trusted_only = true;
}

static bool finish_options(struct daemon_request *request)
{
	struct capture_flags *capture_flags = &request->capture_flags;
	struct daemon_options *daemon = &request->options;
	const uint32_t profiled = SCHEDSCOPE_STACKS_CPU | SCHEDSCOPE_STACKS_OFF_CPU;

	if (daemon->token && !daemon->listen) {
		ui_error("--token-file guards the profiles that --listen serves; add that");
		return false;
	}
	if (daemon->profile_period && !(capture_flags->event_flags.stacks & profiled))
		capture_flags->event_flags.stacks |= profiled;
	if (!event_flags_finish(&capture_flags->event_flags, &capture_flags->options))
		return false;
	if (capture_flags->options.duration_ns || capture_flags->options.size_limit)
		ui_warn("a daemon runs until it is stopped, so the config's duration and file size are ignored");
	daemon->capture = capture_flags->options;
	daemon->capture.duration_ns = daemon->capture.size_limit = 0;
	daemon->flight = capture_flags->flight;
	daemon->needs_store |= daemon->flight.trigger_count || daemon->rotate_period || daemon->rotate_size ||
			       daemon->profile_period || daemon->store.keep.age;
	if (!(daemon->capture.flags & SCHEDSCOPE_CAPTURE_NO_APPS))
		hear_programs(&daemon->flight);
	return true;
}

static void raise_priority(void)
{
	capture_flags_raise_priority();
}

static int run(const struct daemon_request *request)
{
	const struct daemon_options *settings = &request->options;
	struct schedscope_error err;
	struct daemon *daemon = NULL;

	capture_flags_raise_file_limit();
	signals_install();

	int rc = messages_defer(&err);

	if (rc < 0 || (rc = daemon_start(settings, &daemon, &err)) < 0)
		return rc == -EINVAL ? ui_usage_error("%s", err.message) : ui_fail(&err);
	capture_flags_print_triggers(daemon_flight(daemon));
	ui_say("Recording. Keeping the last %s, in at most %s. The socket is %s",
	       units_duration(settings->flight.window).text, units_size(settings->flight.memory).text,
	       settings->socket);
	capture_flags_announce_ready(&request->capture_flags);
	while (rc == 0 && !signals_stop_requested()) {
		rc = daemon_step(daemon, &err);
		messages_account(&capture_model(daemon_flight(daemon)->capture)->ledger);
		if (signals_take_snapshot_request())
			daemon_request_snapshot(daemon);
	}
	if (rc >= 0)
		rc = daemon_stop(daemon, &err);
	daemon_free(daemon);
	return rc < 0 ? ui_fail(&err) : EXIT_SUCCESS;
}

static int parse_and_run(int argc, char **argv, struct daemon_request *request)
{
	struct flags flags = { .argc = argc, .argv = argv, .options = options };

	for (int flag; (flag = flags_next(&flags)) != FLAGS_END;) {
		if (flag == 'h') {
			fputs(help, stdout);
			return EXIT_SUCCESS;
		}
		if (flag == FLAG_SETTINGS && !request->settings
			    ? !settings_file_apply(optarg, options, apply_flag, request, &request->settings)
			    : !apply_flag(request, &flags, flag))
			return EXIT_USAGE;
	}
	return finish_options(request) ? run(request) : EXIT_USAGE;
}

int daemon_main(int argc, char **argv)
{
	SCOPED(free) struct daemon_request *request = calloc(1, sizeof(*request));

	if (!request)
		return ui_error("out of memory"), EXIT_FAILURE;
	capture_flags_init(&request->capture_flags, 30 * NS_PER_S, 60 * NS_PER_S);
	request->options.store.path = DEFAULT_DIRECTORY;
	request->options.store.min_free = UINT64_MAX;
	output_find_owner(&request->options.store.owner, &request->options.store.group);
	request->options.socket = DEFAULT_SOCKET_PATH;
	request->options.socket_group = (gid_t)-1;
	request->options.cgroup_limit = USUAL_CGROUPS;
	request->options.log = capture_flags_log();
	request->options.raise_priority = raise_priority;

	int status = parse_and_run(argc, argv, request);

	messages_flush(LAST_MESSAGES_TIMEOUT);
	event_flags_release(&request->capture_flags.event_flags);
	free(request->settings);
	return status;
}
