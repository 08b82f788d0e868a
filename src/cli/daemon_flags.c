#include "cli/daemon_flags.h"

#include <grp.h>
#include <string.h>

#include "base/clock.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/settings_file.h"
#include "cli/ui.h"
#include "daemon/control.h"
#include "daemon/http.h"

#define DEFAULT_DIRECTORY "/var/lib/schedscope"
#define LONGEST_PERIOD (NS_PER_S * 86400 * 365)

enum {
	USUAL_CGROUPS = 100,
	MOST_CGROUPS = 10000
};

static bool read_directory(const struct flag *flag, char *path, void *target)
{
	struct daemon_options *daemon = target;

	daemon->needs_store = true;
	daemon->store.path = path;
	return true;
}

static bool read_group(const struct flag *flag, char *name, void *target)
{
	struct daemon_options *daemon = target;
	const struct group *group = getgrnam(name);
	char *end;
	unsigned long number = strtoul(name, &end, 10);

	if (!group && (*end || !*name || number >= (gid_t)-1)) {
		ui_error("--group: there is no group '%s'; create it with groupadd, or give a number", name);
		return false;
	}
	daemon->socket_group = daemon->store.group = group ? group->gr_gid : (gid_t)number;
	daemon->store.group_reads = true;
	return true;
}

static bool read_settings(const struct flag *flag, char *path, void *target)
{
	struct daemon_request *request = target;

	if (!request->settings)
		return settings_file_apply(path, &daemon_command, request, &request->settings);
	ui_error("--settings goes on the command line, and only once");
	return false;
}

/* "10m" is ten minutes and "10M" ten mebibytes. */
static bool is_duration(const char *text)
{
	uint64_t ns;

	return !strchr(text, 'M') && units_parse_duration(text, &ns, NULL) == 0;
}

static bool read_rotation(const struct flag *flag, char *value, void *target)
{
	struct daemon_options *daemon = target;
	uint64_t bytes;

	daemon->rotate_period = daemon->rotate_size = 0;
	if (is_duration(value))
		return flag_duration(flag, value, 100 * NS_PER_MS, LONGEST_PERIOD, &daemon->rotate_period);
	if (units_parse_size(value, &bytes, NULL) == 0)
		return flag_size(flag, value, 16 * KIB, UINT64_MAX, &daemon->rotate_size);
	ui_error("--rotate: '%s' is neither a duration, such as 10m, nor a size, such as 100M", value);
	return false;
}

static bool read_keep(const struct flag *flag, char *value, void *target)
{
	struct retention *keep = target;
	int32_t count = 0;

	if (!value[strspn(value, "-0123456789")]) {
		if (!flag_number(flag, value, 1, &count))
			return false;
		keep->count = (uint64_t)count;
		return true;
	}
	if (!is_duration(value))
		return flag_size(flag, value, KIB, UINT64_MAX, &keep->bytes);
	ui_error(
		"--keep takes a count, or a size such as 60M or 2G, and '%s' is a duration; use --keep-for %s",
		value, value);
	return false;
}

/* "6M" could be months, and as minutes would remove nearly everything. */
static bool read_keep_for(const struct flag *flag, char *value, void *target)
{
	if (!strchr(value, 'M'))
		return flag_duration(flag, value, NS_PER_S, 10 * LONGEST_PERIOD, target);
	ui_error("--keep-for takes a duration in lower case, such as 90m or 180d; for a size, use --keep %s",
		 value);
	return false;
}

static bool read_address(const struct flag *flag, char *address, void *target)
{
	struct schedscope_error err;

	return flag_accept(flag, http_check_address(address, &err), &err) &&
	       flag_keep_text(flag, address, target);
}

/* A node's name can be a whole DNS name, which is longer than the kernel's limit for a hostname. */
static bool read_host(const struct flag *flag, char *name, void *target)
{
	if (strlen(name) >= MACHINE_TEXT_SIZE)
		ui_warn("--host keeps only the first %d bytes of its name", MACHINE_TEXT_SIZE - 1);
	return flag_keep_text(flag, name, target);
}

static bool read_token(const struct flag *flag, char *path, void *target)
{
	struct daemon_request *request = target;
	struct schedscope_error err;

	request->options.token = request->token;
	return flag_accept(flag, token_file_read(path, request->token, &err), &err);
}

static bool refuse_operand(const struct flag *flag, char *word, void *request)
{
	ui_error("the daemon runs no command and takes no '%s'; a file of settings goes after --settings",
		 word);
	return false;
}

#define FLAG_REQUEST struct daemon_request
#define TO_OPTIONS(parser) TO_MEMBER(parser, struct daemon_options, options)

_Static_assert(offsetof(FLAG_REQUEST, capture_flags) == 0, "the shared tables rely on it");

static const struct flag flags[] = {
	HELP_TEXT(
		"Usage: schedscope daemon [OPTIONS]\n"
		"\n"
		"Keeps the scheduler's last seconds in memory, and saves them on a trigger, on SIGUSR2, or for\n"
		"'schedscope snapshot'. It stays in the foreground until SIGTERM or Ctrl-C. Needs root.\n"
		"\n"
		"Options:\n",
		24),
	{ "window", 0, "DURATION", "how much to keep (30s)", .parse = capture_flags_read_window },
	{ "memory", 0, "SIZE", "the most memory for that (64M)", .parse = capture_flags_read_memory },
	{ "dir", 0, "DIR", "where files go (" DEFAULT_DIRECTORY ")", TO_OPTIONS(read_directory) },
	{ "socket", 0, "PATH", "for snapshot and status (" DEFAULT_SOCKET_PATH ")", AS_TEXT(options.socket) },
	{ "group", 0, "NAME", "let this group use the socket, read the files and fire triggers",
	  TO_OPTIONS(read_group) },
	{ "settings", 0, "FILE", "read long options from lines such as 'window = 30s'",
	  .parse = read_settings, .repeats = true, .is_command_line_only = true },
	{ "check", 0, NULL, "check the options and the settings, and do not start", AS_TRUE(only_checks),
	  .is_command_line_only = true },
	HELP_FLAG,

	HELP_TEXT("\nTriggers:\n", 24),
	{ .table = trigger_flag },
	{ "after", 0, "DURATION", "also keep this much of the aftermath (1s)",
	  .parse = capture_flags_read_after },
	{ "cooldown", 0, "DURATION", "how long a trigger rests after it has fired (1m)",
	  .parse = capture_flags_read_cooldown },

	HELP_TEXT("\nKeeping everything:\n", 32),
	{ "rotate", 0, "DURATION|SIZE", "write every event, to a new file each 10m or each 100M",
	  TO_OPTIONS(read_rotation) },
	{ "profile-every", 0, "DURATION", "write pprof profiles; by default with --stacks cpu,offcpu",
	  AS_DURATION(options.profile_period, NS_PER_S, LONGEST_PERIOD) },
	{ "keep", 0, "COUNT|SIZE", "remove the oldest: beyond 20 of each kind, or 2G in all",
	  TO_MEMBER(read_keep, struct retention, options.store.keep), .repeats = true },
	{ "keep-for", 0, "DURATION", "remove files older than this: 90m, 7d",
	  TO_MEMBER(read_keep_for, uint64_t, options.store.keep.age) },
	{ "min-free", 0, "SIZE", "write nothing while the disk has less free (5% of it, at most 2G)",
	  AS_SIZE(options.store.min_free, 0, INT64_MAX) },

	HELP_TEXT("\nFor a fleet:\n", 32),
	{ "listen", 0, "ADDRESS:PORT", "serve /metrics, /healthz and /debug/pprof",
	  TO_MEMBER(read_address, const char *, options.listen) },
	{ "token-file", 0, "FILE", "the bearer token for profiles; off loopback they need one",
	  .parse = read_token },
	{ "host", 0, "NAME", "the name for metrics, profiles and traces (the node's hostname)",
	  TO_MEMBER(read_host, const char *, options.host) },
	{ "max-cgroups", 0, "N", "the most cgroups with metrics of their own (100)",
	  AS_NUMBER(cgroup_limit, 0, MOST_CGROUPS) },

	HELP_TEXT(
		"\n"
		"It also takes record's -b, -e, --filter, --poll, --stacks, -F, --min-block, --flows, --probe,\n"
		"--probe-budget, -c, -p, --tid, --comm, --cgroup, --hide-others, --cmdline, --no-compress,\n"
		"--no-interrupts, --no-objects, --no-apps, --ready-fd and --verbose.\n",
		0),
	{ .table = capture_setting_flags, .is_unlisted = true },
	{ .table = startup_flags, .is_unlisted = true },
	{ .table = source_flags, .is_unlisted = true },
	{ .table = task_filter_flags, .is_unlisted = true },
	{ .table = hide_others_flag, .is_unlisted = true },

	HELP_TEXT("\n"
		  "Examples:\n"
		  "  sudo schedscope daemon --trigger 'latency>20ms,comm=redis-server' --keep 20\n"
		  "  sudo schedscope daemon --rotate 10m --keep 2G --listen 127.0.0.1:9464 --stacks cpu\n",
		  0),
	{ 0 },
};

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
	daemon->cgroup_limit = (uint32_t)request->cgroup_limit;
	daemon->capture = capture_flags->options;
	daemon->flight = capture_flags->flight;
	daemon_options_complete(daemon);
	return true;
}

int daemon_parse_flags(int argc, char **argv, struct daemon_request *request)
{
	capture_flags_init(&request->capture_flags, 30 * NS_PER_S, 60 * NS_PER_S);
	request->options.store.path = DEFAULT_DIRECTORY;
	request->options.store.min_free = UINT64_MAX;
	output_find_owner(&request->options.store.owner, &request->options.store.group);
	request->options.socket = DEFAULT_SOCKET_PATH;
	request->options.socket_group = (gid_t)-1;
	request->cgroup_limit = USUAL_CGROUPS;

	int status = command_line_parse(&daemon_command, argc, argv, request, NULL);

	return status != COMMAND_PROCEED || finish_options(request) ? status : EXIT_USAGE;
}

void daemon_request_release(struct daemon_request *request)
{
	event_flags_release(&request->capture_flags.event_flags);
	free(request->settings);
}

const struct command daemon_command = {
	.name = "daemon",
	.summary = "keep recording, and save the moments around a stall",
	.flags = flags,
	.take_operand = refuse_operand,
};
