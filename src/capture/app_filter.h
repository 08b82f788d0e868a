/* Says which processes have a thread that matches the task filter. Only the draining thread may use it. */
#pragma once

#include "base/map.h"
#include "event/sorter.h"
#include "model/model.h"

struct programs;

/* Set `programs` and `model`, and zero the rest. */
struct app_filter {
	const struct programs *programs;
	const struct model *model;
	struct map matches; /* Its keys are pids of our own namespace. */
	uint64_t listed_at;
};

/* Takes a pid of our own namespace. The sorter holds the tasks that the model has yet to hear of. */
bool app_filter_matches(struct app_filter *filter, const struct sorter *sorter, int32_t pid, uint64_t now);

/* Returns whether app_filter_matches() knows of every task that had matched by that time. */
bool app_filter_knows(const struct app_filter *filter, uint64_t time);

void app_filter_release(struct app_filter *filter);
