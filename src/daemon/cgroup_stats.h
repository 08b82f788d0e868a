/* The metrics' figures for a bounded number of cgroups, and for a bounded number of pairs of them. */
#pragma once

#include "analysis/cause.h"
#include "model/cgroup_name.h"
#include "model/model.h"

enum {
	LATENCY_BUCKETS = 13,
	CGROUP_LABEL_SIZE = 320,
	PAIRS_PER_CGROUP = 5
};

/* These are the upper ends of the buckets, in ns. One more bucket takes the rest. */
extern const uint64_t latency_bounds[LATENCY_BUCKETS];

struct cgroup_series {
	char label[CGROUP_LABEL_SIZE]; /* The path, escaped as for a terminal. */
	uint64_t key;		       /* A hash of the path. */
	uint64_t waits[LATENCY_BUCKETS + 1];
	uint64_t wait_ns;
	uint64_t throttled_ns;
	uint64_t cpu_ns;
	uint64_t delay_ns[CAUSE_COUNT];
	uint64_t unpaired_ns; /* The part of the delays with culprits that has no pair of its own. */
	uint64_t last_active;
	uint64_t last_populated; /* When a sweep last found a thread in it. */
};

/* The time that one cgroup lost to another. Both are indexes of series. */
struct cgroup_pair {
	uint32_t victim;
	uint32_t culprit;
	enum cause cause;
	uint64_t ns;
	uint64_t recent_ns; /* Fades with time. The pair with the least of it gives up its place first. */
	uint64_t last_active;
};

/* A zeroed struct is empty. The first series stands for all cgroups that have none of their own. */
struct cgroup_figures {
	struct cgroup_series *series;
	size_t count;
	struct cgroup_pair *pairs;
	size_t pair_count;
	struct cgroup_aliases aliases; /* Only a copy has them. */
};

struct cgroup_stats {
	struct model *model;
	struct cgroup_figures figures;
	size_t limit;
	struct map by_id;   /* Caches the series of each id in the model's string pool. */
	struct map waiting; /* By key: the cgroups that found no place. */
	uint64_t removals;  /* The string pool's count of removals when by_id was last checked. */
};

/* Returns false when out of memory. */
bool cgroup_stats_init(struct cgroup_stats *stats, struct model *model, size_t limit);

/* Returns the cgroup's series, which it gets now if there is a place, or else the first. `path` can be NULL.
 */
struct cgroup_series *cgroup_stats_series(struct cgroup_stats *stats, const char *path);

void cgroup_stats_note_span(struct cgroup_stats *stats, const struct state_span *span);
void cgroup_stats_note_event(struct cgroup_stats *stats, const struct event *event, const struct task *task);

/* Call it after each drain. */
void cgroup_stats_check_ids(struct cgroup_stats *stats);

/* Gives the places of cgroups that have gone, or have long been idle, to those that last. It visits every
 * task. */
void cgroup_stats_sweep(struct cgroup_stats *stats, uint64_t now);

void cgroup_stats_release(struct cgroup_stats *stats);

/* Replaces what `to` holds. Returns false when out of memory, and then leaves it as it was. */
bool cgroup_figures_copy(struct cgroup_figures *to, const struct cgroup_figures *from,
			 const struct cgroup_aliases *aliases);

void cgroup_figures_release(struct cgroup_figures *figures);
