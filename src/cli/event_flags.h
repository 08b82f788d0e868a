/* The flags that choose what is recorded: events, counters, stacks, tasks, or a config of them. */
#pragma once

#include <schedscope/capture.h>

#include "cli/flags.h"
#include "session/config.h"

enum {
	FLAG_FILTER = FLAGS_LONG_ONLY,
	FLAG_FLOWS,
	FLAG_POLL,
	FLAG_STACKS,
	FLAG_MIN_BLOCK,
	FLAG_CHOOSE_TID,
	FLAG_CHOOSE_COMM,
	FLAG_CHOOSE_CGROUP,
	FLAG_HIDE_OTHERS,
	FLAG_AFTER_EVENT_FLAGS
};

// clang-format off
#define EVENT_FLAGS_OPTIONS                                          \
	{ "event", required_argument, NULL, 'e' },                 \
	{ "filter", required_argument, NULL, FLAG_FILTER },        \
	{ "config", required_argument, NULL, 'c' },                \
	{ "flows", no_argument, NULL, FLAG_FLOWS },                \
	{ "poll", required_argument, NULL, FLAG_POLL },            \
	{ "stacks", required_argument, NULL, FLAG_STACKS },        \
	{ "call-stacks", no_argument, NULL, 'g' },                 \
	{ "frequency", required_argument, NULL, 'F' },             \
	{ "min-block", required_argument, NULL, FLAG_MIN_BLOCK },  \
	{ "pid", required_argument, NULL, 'p' },                   \
	{ "tid", required_argument, NULL, FLAG_CHOOSE_TID },       \
	{ "comm", required_argument, NULL, FLAG_CHOOSE_COMM },     \
	{ "cgroup", required_argument, NULL, FLAG_CHOOSE_CGROUP }, \
	{ "hide-others", no_argument, NULL, FLAG_HIDE_OTHERS }
// clang-format on

/* A zeroed struct is empty. */
struct event_flag_table {
	struct config config; /* The flags' events and counters join its lists. */
	const char *config_path;
	struct id_list pids;
	struct id_list tids;
	struct string_list comms;
	struct string_list cgroups;
	uint64_t capture_flags;
	uint32_t stacks;
	int32_t frequency;
	uint64_t min_block;
};

/* These print their error and return false. */
bool event_flags_apply_flag(struct event_flag_table *event_flags, const struct flags *flags, int flag);
bool event_flags_add_event(struct event_flag_table *event_flags, const char *patterns);

/* Reads the config, and fills in the options. Those that are set already stand. */
bool event_flags_finish(struct event_flag_table *event_flags, struct schedscope_capture_options *options);

void event_flags_release(struct event_flag_table *event_flags);
