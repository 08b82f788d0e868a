/* What `record` and `daemon` share: the flags that shape a capture, and preparing the process for it. */
#pragma once

#include <sys/resource.h>

#include "cli/event_flags.h"
#include "daemon/flight.h"

enum {
	FLAG_NO_COMPRESS = FLAG_AFTER_EVENT_FLAGS,
	FLAG_NO_INTERRUPTS,
	FLAG_NO_APPS,
	FLAG_CMDLINE,
	FLAG_READY_FD,
	FLAG_VERBOSE,
	FLAG_TRIGGER,
	FLAG_WINDOW,
	FLAG_MEMORY,
	FLAG_AFTER,
	FLAG_COOLDOWN,
	FLAG_AFTER_CAPTURE_FLAGS
};

// clang-format off
#define CAPTURE_FLAGS_OPTIONS                                           \
	{ "buffer", required_argument, NULL, 'b' },                 \
	{ "no-compress", no_argument, NULL, FLAG_NO_COMPRESS },     \
	{ "no-interrupts", no_argument, NULL, FLAG_NO_INTERRUPTS }, \
	{ "no-apps", no_argument, NULL, FLAG_NO_APPS },             \
	{ "cmdline", no_argument, NULL, FLAG_CMDLINE },             \
	{ "ready-fd", required_argument, NULL, FLAG_READY_FD },     \
	{ "verbose", no_argument, NULL, FLAG_VERBOSE },             \
	{ "trigger", required_argument, NULL, FLAG_TRIGGER },       \
	{ "window", required_argument, NULL, FLAG_WINDOW },         \
	{ "memory", required_argument, NULL, FLAG_MEMORY },         \
	{ "after", required_argument, NULL, FLAG_AFTER },           \
	{ "cooldown", required_argument, NULL, FLAG_COOLDOWN },     \
	EVENT_FLAGS_OPTIONS
// clang-format on

#define TRIGGER_HELP                                                                                         \
	"      --trigger SPEC    latency>20ms (a wait for a CPU), blocked>1s (uninterruptible), sleep>1s,\n" \
	"                        throttled>50ms, event:GROUP/NAME, section:NAME>5ms or app:NAME; add\n"      \
	"                        ,comm=GLOB ,pid=PID ,tid=TID or ,cgroup=PATH to narrow it. Repeatable\n"

struct capture_flags {
	struct schedscope_capture_options options;
	struct event_flag_table event_flags; /* Holds what the options point to. */
	struct flight_options flight;
	const char *flight_flag; /* The last one given that only a flight recorder has. */
	bool has_window;
	int32_t ready_fd; /* Negative for none. */
};

void capture_flags_init(struct capture_flags *capture_flags, uint64_t window, uint64_t cooldown);

/* Prints its error and returns false. */
bool capture_flags_apply_flag(struct capture_flags *capture_flags, const struct flags *flags, int flag);

/* These two return what the process started with. */
int capture_flags_raise_priority(void);
struct rlimit capture_flags_raise_file_limit(void);

void capture_flags_announce_ready(const struct capture_flags *capture_flags);

void capture_flags_print_warnings(const struct schedscope_capture *capture);
void capture_flags_print_triggers(const struct flight *flight);
void capture_flags_print_left_out(const struct ledger *ledger);

/* For the daemon's parts to print through. */
struct log capture_flags_log(void);
