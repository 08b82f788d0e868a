/* Reads counters from /proc at set periods. <schedscope/capture.h> gives the syntax that chooses them. */
#pragma once

#include <schedscope/stream.h>

#include "base/clock.h"
#include "base/warnings.h"
#include "capture/poll_keys.h"
#include "model/model.h"

#define POLL_SHORTEST_PERIOD (10 * NS_PER_MS)
#define POLL_LONGEST_PERIOD (86400 * NS_PER_S)

enum poll_group {
	POLL_CPU,
	POLL_MEMINFO,
	POLL_VMSTAT,
	POLL_PRESSURE,
	POLL_PROCESS_MEMORY,
	POLL_GROUP_COUNT
};

/* A zeroed struct polls nothing. */
struct poller {
	struct poll_schedule {
		uint64_t period; /* It is 0 if the group is not polled. */
		uint64_t due;
		bool wanted[MOST_COUNTER_KEYS];
	} schedules[POLL_GROUP_COUNT];
	struct schedscope_stream *scratch;
	size_t process_cursor; /* The place in the model's tasks that a pass over them has reached. */
	bool (*matches_filter)(const void *context, int32_t pid); /* Set this before the first read. */
	const void *context;
};

/* Takes a list such as "cpu,meminfo/MemFree@100ms". */
int poller_add(struct poller *poller, const char *list, struct schedscope_error *err);

/* Drops the groups that this machine lacks, with a warning for each. */
int poller_prepare(struct poller *poller, struct warnings *warnings, struct schedscope_error *err);

/* Returns UINT64_MAX if nothing is polled. */
uint64_t poller_next_due(const struct poller *poller);

/*
 * Reads the group if it is due, and leaves *out alone if that gave nothing. Returns false when out of memory.
 */
bool poller_read(struct poller *poller, enum poll_group group, struct model *model, uint64_t now,
		 struct counters **out);

void poller_release(struct poller *poller);
