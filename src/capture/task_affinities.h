/* The CPU lists of tasks, in the model's string pool. A long capture can meet any number of them. */
#pragma once

#include "model/model.h"

/* A zeroed struct is empty. */
struct affinities {
	struct map ours; /* Holds, by pool id, the lists that nothing else had put in the pool. */
	uint32_t round;
};

/* Returns the id of the mask's list, or 0 when out of memory. */
uint32_t affinities_intern(struct affinities *affinities, struct string_pool *strings, const uint64_t *mask,
			   uint32_t cpus);

/* Once there are many lists, drops those that no task has and that have not come up since the last call. */
void affinities_forget(struct affinities *affinities, struct model *model);

void affinities_release(struct affinities *affinities);
