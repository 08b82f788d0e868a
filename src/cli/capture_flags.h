/* What `record` and `daemon` share: the flags that shape a capture. */
#pragma once

#include "cli/event_flags.h"
#include "daemon/flight.h"

struct capture_flags {
	struct event_flags event_flags; /* Holds what the options point to. */
	struct schedscope_capture_options options;
	struct flight_options flight;
	const char *flight_flag; /* The last one given that only a flight recorder has. */
	bool has_window;
	int32_t ready_fd; /* Negative for none. */
};

void capture_flags_init(struct capture_flags *capture_flags, uint64_t window, uint64_t cooldown);

/* The request of a command that uses what follows must begin with a struct capture_flags. */
extern const struct flag capture_setting_flags[], startup_flags[], trigger_flag[];

flag_parser capture_flags_read_window, capture_flags_read_memory, capture_flags_read_after,
	capture_flags_read_cooldown;
