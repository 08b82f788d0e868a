/* The tasks that a capture is limited to, as the BPF programs take them. */
#pragma once

#include <schedscope/capture.h>

#include "ftrace/glob.h"
#include "records.h"

/* A zeroed struct matches every task. free() releases the keys. */
struct task_filter {
	struct task_key *keys;
	size_t count;
	size_t capacity;
};

/* Also fills in the settings about tasks. `globs` must be empty, since the filter's names go first. */
int task_filter_build(struct task_filter *filter, const struct schedscope_capture_options *options,
		      struct capture_settings *settings, struct globs *globs, struct schedscope_error *err);

bool task_filter_is_given(const struct schedscope_capture_options *options);

/* Returns whether the options give pids or tids, and nothing else. */
bool task_filter_has_only_ids(const struct schedscope_capture_options *options);
