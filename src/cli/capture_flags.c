#include "cli/capture_flags.h"

#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/units.h"
#include "cli/ui.h"

#define DAY (86400 * NS_PER_S)

void capture_flags_init(struct capture_flags *capture_flags, uint64_t window, uint64_t cooldown)
{
	capture_flags->options.size = sizeof(capture_flags->options);
	capture_flags->ready_fd = -1;
	capture_flags->flight.window = window;
	capture_flags->flight.memory = 64 * MIB;
	capture_flags->flight.after = NS_PER_S;
	capture_flags->flight.cooldown = cooldown;
}

static bool read_ready_fd(const struct flag *flag, char *value, void *target)
{
	int32_t *fd = target;

	if (!flag_number(flag, value, 0, fd))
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

/* Notes that a flag was given which only a flight recorder has. */
static struct flight_options *flight_for(const struct flag *flag, struct capture_flags *capture_flags)
{
	capture_flags->flight_flag = flag->name;
	return &capture_flags->flight;
}

static bool add_trigger(const struct flag *flag, char *spec, void *request)
{
	struct flight_options *flight = flight_for(flag, request);
	struct schedscope_error err;

	for (size_t i = 0; i < flight->trigger_count; i++)
		if (strcmp(flight->triggers[i].spec, spec) == 0)
			return true;
	if (flight->trigger_count == TRIGGER_LIMIT) {
		ui_error("--trigger: more than the limit of %d; cover several names with one glob",
			 TRIGGER_LIMIT);
		return false;
	}
	return flag_accept(flag, trigger_parse(spec, &flight->triggers[flight->trigger_count++], &err), &err);
}

bool capture_flags_read_window(const struct flag *flag, char *value, void *request)
{
	((struct capture_flags *)request)->has_window = true;
	return flag_duration(flag, value, 100 * NS_PER_MS, DAY, &flight_for(flag, request)->window);
}

bool capture_flags_read_memory(const struct flag *flag, char *value, void *request)
{
	return flag_size(flag, value, 256 * KIB, 1024 * GIB, &flight_for(flag, request)->memory);
}

bool capture_flags_read_after(const struct flag *flag, char *value, void *request)
{
	return flag_duration(flag, value, 0, DAY, &flight_for(flag, request)->after);
}

bool capture_flags_read_cooldown(const struct flag *flag, char *value, void *request)
{
	return flag_duration(flag, value, 0, 365 * DAY, &flight_for(flag, request)->cooldown);
}

static bool read_cpu_groups(const struct flag *flag, char *value, void *target)
{
	static const char *const counts[] = {
		[1] = "1", [2] = "2", [4] = "4", [SCHEDSCOPE_CAPTURE_MAX_CPU_GROUPS] = "8"
	};
	size_t count;

	if (!flag_word_among(flag->name, value, counts, ARRAY_SIZE(counts), &count))
		return false;
	*(uint64_t *)target = count;
	return true;
}

#define FLAG_REQUEST struct capture_flags

_Static_assert(offsetof(FLAG_REQUEST, event_flags) == 0, "the tables of event_flags.c rely on it");

const struct flag capture_setting_flags[] = {
	{ "buffer", 'b', "SIZE",
	  "kernel ring memory, in total (10M, more on large machines); raise it\n"
	  "if events are lost",
	  AS_SIZE(options.buffer_bytes, SCHEDSCOPE_CAPTURE_MIN_BUFFER, SCHEDSCOPE_CAPTURE_MAX_BUFFER) },
	{ "cpu-groups", 0, "N", "give 1, 2, 4 or 8 groups of CPUs a ring each (one for 16 CPUs)",
	  TO_MEMBER(read_cpu_groups, uint64_t, options.cpu_groups) },
	{ "no-compress", 0, NULL, "write a file about three times as large, for a little less CPU",
	  AS_BITS(options.flags, SCHEDSCOPE_CAPTURE_NO_COMPRESS) },
	{ "no-interrupts", 0, NULL,
	  "do not watch interrupts and timers: cheaper under heavy network load,\n"
	  "but reports cannot name them as causes",
	  AS_BITS(options.flags, SCHEDSCOPE_CAPTURE_NO_INTERRUPTS) },
	{ "no-apps", 0, NULL, "do not record the sections of instrumented programs",
	  AS_BITS(options.flags, SCHEDSCOPE_CAPTURE_NO_APPS) },
	{ "no-objects", 0, NULL, "do not record which files, sockets and locks threads wait on",
	  AS_BITS(options.flags, SCHEDSCOPE_CAPTURE_NO_OBJECTS) },
	{ "cmdline", 0, NULL, "record command lines, which can hold secrets, and not only names",
	  AS_BITS(options.flags, SCHEDSCOPE_CAPTURE_CMDLINE) },
	{ 0 },
};

const struct flag startup_flags[] = {
	{ "ready-fd", 0, "FD", "write a newline to this descriptor once recording has begun",
	  TO_MEMBER(read_ready_fd, int32_t, ready_fd) },
	{ "verbose", 0, NULL, "show libbpf's and the verifier's log",
	  AS_BITS(options.flags, SCHEDSCOPE_CAPTURE_LIBBPF_LOG) },
	{ 0 },
};

const struct flag trigger_flag[] = {
	{ "trigger", 0, "SPEC",
	  "wait>100ms (any wait that is not idle; add ,cause=CAUSE for one cause),\n"
	  "run>50ms (on a CPU without a break), latency>20ms (a wait for a CPU),\n"
	  "blocked>1s (uninterruptible), sleep>1s, throttled>50ms, event:GROUP/NAME,\n"
	  "section:NAME>5ms or app:NAME; add ,comm=GLOB ,pid=PID ,tid=TID or\n"
	  ",cgroup=PATH to narrow it. Repeatable",
	  .parse = add_trigger, .repeats = true },
	{ 0 },
};
