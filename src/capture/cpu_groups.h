/* On a large machine, runs of neighbouring CPUs each get a ring, and can each get a thread. */
#pragma once

#include <stdint.h>

#include "base/macros.h"
#include "records.h"

enum {
	USUAL_GROUP_SIZE = 16
};

struct cpu_groups {
	uint32_t cpus;
	uint32_t count;
	uint32_t size; /* The last group also has the CPUs that are offline at the start. */
};

/* With 0 for `wanted`, the groups grow in number with the machine. Rings need that to be a power of two. */
static inline struct cpu_groups cpu_groups_of(uint32_t possible, uint32_t online, uint32_t wanted)
{
	uint32_t most = MIN(wanted ? MIN(wanted, online) : online / USUAL_GROUP_SIZE, GROUP_LIMIT), count = 1;

	while (2 * count <= most)
		count *= 2;
	return (struct cpu_groups){ possible, count, MIN(online, possible) / count };
}

/* Returns the group's first CPU, or the number of CPUs if it is past the last group. */
static inline uint32_t group_start(struct cpu_groups groups, uint32_t group)
{
	return group < groups.count ? group * groups.size : groups.cpus;
}
