/* A batch of counters, open for one thread. All of this is safe in a signal handler. */
#pragma once

#include "instrument/catalog.h"

struct batch {
	uint64_t generation; /* No two batches have the same generation. */
	size_t count;
	struct counter counters[SCHEDSCOPE_MAX_REGISTERED];
};

struct readings {
	uint64_t time;
	struct reading {
		uint64_t count;
		uint64_t enabled_ns;
		uint64_t running_ns;
		uint64_t id; /* The kernel's id of the counter that was read. */
	} items[SCHEDSCOPE_MAX_REGISTERED];
};

/* A zeroed struct is closed. */
struct counter_group {
	struct batch batch;
	pid_t tid;
	int fds[SCHEDSCOPE_MAX_REGISTERED];
	uint64_t ids[SCHEDSCOPE_MAX_REGISTERED];
	const struct perf_event_mmap_page
		/* With its page, a counter can be read without a system call. */
		*pages[SCHEDSCOPE_MAX_REGISTERED];
	struct readings last;
};

/* Set the batch first. With a tid of 0, only the calling thread may read it. */
void counter_group_open(struct counter_group *group, pid_t tid);

/* Opens anew any counter that the program has closed. */
void counter_group_read(struct counter_group *group, struct readings *readings);

/* Reads, and gives a value for each counter of the batch. `since` becomes the new reading. */
size_t counter_group_measure(struct counter_group *group, struct readings *since,
			     struct schedscope_value *values);

/* `has_pages` is false in the child of a fork, which does not inherit the counters' pages. */
void counter_group_close(struct counter_group *group, bool has_pages);

struct schedscope_value value_without_number(const struct counter *counter, enum schedscope_status status);
