#include "cli/capture_flags.h"

#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/units.h"
#include "cli/messages.h"
#include "cli/ui.h"
#include "render/ledger_text.h"

#define DAY (86400 * NS_PER_S)

enum {
	NICE_MOST_FAVOURED = -20
};

void capture_flags_init(struct capture_flags *capture_flags, uint64_t window, uint64_t cooldown)
{
	capture_flags->options.size = sizeof(capture_flags->options);
	capture_flags->ready_fd = -1;
	capture_flags->flight.window = window;
	capture_flags->flight.memory = 64 * MIB;
	capture_flags->flight.after = NS_PER_S;
	capture_flags->flight.cooldown = cooldown;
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

static bool add_trigger(struct flight_options *flight, const struct flags *flags)
{
	struct schedscope_error err;

	for (size_t i = 0; i < flight->trigger_count; i++)
		if (strcmp(flight->triggers[i].spec, optarg) == 0)
			return true;
	if (flight->trigger_count == TRIGGER_LIMIT) {
		ui_error("--trigger: more than the limit of %d; cover several names with one glob",
			 TRIGGER_LIMIT);
		return false;
	}
	return flags_accept(flags, trigger_parse(optarg, &flight->triggers[flight->trigger_count++], &err),
			    &err);
}

static bool apply_flight_flag(struct flight_options *flight, const struct flags *flags, int flag)
{
	switch (flag) {
	case FLAG_TRIGGER:
		return add_trigger(flight, flags);
	case FLAG_WINDOW:
		return flags_duration_within(flags, 100 * NS_PER_MS, DAY, &flight->window);
	case FLAG_MEMORY:
		return flags_size_within(flags, 256 * KIB, 1024 * GIB, &flight->memory);
	case FLAG_AFTER:
		return flags_duration_within(flags, 0, DAY, &flight->after);
	default:
		return flags_duration_within(flags, 0, 365 * DAY, &flight->cooldown);
	}
}

bool capture_flags_apply_flag(struct capture_flags *capture_flags, const struct flags *flags, int flag)
{
	struct schedscope_capture_options *options = &capture_flags->options;

	if (flag >= FLAG_TRIGGER && flag <= FLAG_COOLDOWN) {
		capture_flags->flight_flag = flags->name;
		capture_flags->has_window |= flag == FLAG_WINDOW;
		return apply_flight_flag(&capture_flags->flight, flags, flag);
	}
	switch (flag) {
	case 'b':
		return flags_size_within(flags, SCHEDSCOPE_CAPTURE_MIN_BUFFER, SCHEDSCOPE_CAPTURE_MAX_BUFFER,
					 &options->buffer_bytes);
	case FLAG_NO_COMPRESS:
		options->flags |= SCHEDSCOPE_CAPTURE_NO_COMPRESS;
		return true;
	case FLAG_NO_INTERRUPTS:
		options->flags |= SCHEDSCOPE_CAPTURE_NO_INTERRUPTS;
		return true;
	case FLAG_NO_APPS:
		options->flags |= SCHEDSCOPE_CAPTURE_NO_APPS;
		return true;
	case FLAG_CMDLINE:
		options->flags |= SCHEDSCOPE_CAPTURE_CMDLINE;
		return true;
	case FLAG_VERBOSE:
		options->flags |= SCHEDSCOPE_CAPTURE_LIBBPF_LOG;
		return true;
	case FLAG_READY_FD:
		return read_ready_fd(flags, &capture_flags->ready_fd);
	default:
		return event_flags_apply_flag(&capture_flags->event_flags, flags, flag);
	}
}

/*
 * Overload is when a trace matters, and when we would get least CPU to drain the rings with. A nice
 * value that the user chose stands.
 */
int capture_flags_raise_priority(void)
{
	int nice = getpriority(PRIO_PROCESS, 0);

	if (nice == 0)
		setpriority(PRIO_PROCESS, 0, NICE_MOST_FAVOURED);
	return nice;
}

/* Each tracepoint takes two descriptors. */
struct rlimit capture_flags_raise_file_limit(void)
{
	struct rlimit limit = { 0 };

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
	return limit;
}

void capture_flags_announce_ready(const struct capture_flags *capture_flags)
{
	int fd = capture_flags->ready_fd;

	/* Through the queue, so that whoever hears of it finds our first messages written. */
	if (fd >= 0)
		messages_write(fd, "\n");
	if (fd > STDERR_FILENO)
		messages_close(fd);
}

void capture_flags_print_warnings(const struct schedscope_capture *capture)
{
	const char *warning;

	for (size_t i = 0; (warning = schedscope_capture_warning(capture, i)); i++)
		ui_warn("%s", warning);
}

void capture_flags_print_triggers(const struct flight *flight)
{
	for (size_t i = 0; i < flight->options->trigger_count; i++) {
		size_t threads = trigger_engine_count_threads(&flight->engine, i);

		if (flight->options->triggers[i].kind == TRIGGER_APP &&
		    !*flight->options->triggers[i].subject)
			continue;
		if (flight->options->triggers[i].threshold >= flight->options->window)
			ui_warn("a stall of '%s' is longer than the window, so its start will not be saved; raise --window",
				flight->options->triggers[i].spec);
		ui_say("Armed %s: %s thread%s%s.", flight->options->triggers[i].spec,
		       threads ? units_count(threads).text : "no", threads > 1 ? "s match" : " matches",
		       threads ? "" : " yet");
	}
}

void capture_flags_print_left_out(const struct ledger *ledger)
{
	ledger_text_print(ledger, ui_say);
}

struct log capture_flags_log(void)
{
	return (struct log){ ui_say, ui_warn, capture_flags_print_left_out };
}
