/* The flags that choose what is recorded: events, counters, stacks, tasks, or a config of them. */
#pragma once

#include <schedscope/capture.h>

#include "cli/flag_values.h"
#include "session/config.h"

/* A zeroed struct is empty. */
struct event_flags {
	struct config config; /* The flags' events and counters join its lists. */
	const char *config_path;
	struct id_list pids;
	struct id_list tids;
	struct string_list comms;
	struct string_list cgroups;
	struct string_list probes;
	int32_t probe_budget;
	uint64_t capture_flags;
	uint64_t stacks;
	int32_t frequency;
	uint64_t min_block;
};

/* The request of a command that includes these tables must begin with a struct event_flags. */
extern const struct flag source_flags[], task_filter_flags[], hide_others_flag[];

/* Its target is a struct event_flags. */
flag_parser event_flags_add_event;

/* Reads the config, and fills in the options. Those that are set already stand. */
bool event_flags_finish(struct event_flags *event_flags, struct schedscope_capture_options *options);

/* Fills in only the choice of tasks, for a command that has no other flags of these. */
void event_flags_choose_tasks(const struct event_flags *event_flags,
			      struct schedscope_capture_options *options);

void event_flags_release(struct event_flags *event_flags);
