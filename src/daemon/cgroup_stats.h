/* Waits for a CPU and throttled time, for a bounded number of cgroups. */
#pragma once

#include "model/model.h"

enum {
	LATENCY_BUCKETS = 13,
	CGROUP_LABEL_SIZE = 320
};

/* These are the upper ends of the buckets, in ns. One more bucket takes the rest. */
extern const uint64_t latency_bounds[LATENCY_BUCKETS];

struct cgroup_series {
	char label[CGROUP_LABEL_SIZE]; /* The path, escaped as for a terminal. */
	uint64_t waits[LATENCY_BUCKETS + 1];
	uint64_t wait_ns;
	uint64_t throttled_ns;
	uint64_t last_active;
};

struct cgroup_stats {
	struct model *model;
	/* The first series stands for all cgroups that have none of their own. */
	struct cgroup_series *series;
	size_t count;
	size_t limit;
	struct map by_id;
	uint64_t removals; /* The string pool's count of removals when by_id was last checked. */
};

/* Returns false when out of memory. */
bool cgroup_stats_init(struct cgroup_stats *stats, struct model *model, size_t limit);

void cgroup_stats_note_span(struct cgroup_stats *stats, const struct state_span *span);
void cgroup_stats_note_event(struct cgroup_stats *stats, const struct event *event, const struct task *task);

/* Drops the series that have long been idle. Call it after each drain. */
void cgroup_stats_expire(struct cgroup_stats *stats);

void cgroup_stats_release(struct cgroup_stats *stats);
