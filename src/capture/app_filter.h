/* Says which processes the task filter has chosen a thread of. For the thread that drains. */
#pragma once

#include "base/map.h"
#include "event/sorter.h"
#include "model/model.h"

struct programs;

/* Start with the first two set. */
struct app_filter {
	const struct programs *programs;
	const struct model *model;
	struct map matches; /* Pids in our own namespace. */
	uint64_t listed_at;
};

/* Takes a pid of our own namespace. The sorter holds the tasks that the model has yet to hear of. */
bool app_filter_matches(struct app_filter *filter, const struct sorter *sorter, int32_t pid, uint64_t now);

/* Whether app_filter_chose() knows of all that was chosen by that time. */
bool app_filter_knows(const struct app_filter *filter, uint64_t time);

void app_filter_release(struct app_filter *filter);
