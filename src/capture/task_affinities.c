#include "capture/task_affinities.h"

#include "base/cpu_list.h"
#include "base/macros.h"
#include "records.h"

enum {
	ALWAYS_KEPT = 1024
};

struct affinity {
	uint32_t id;
	uint32_t last_round;
};

uint32_t affinities_intern(struct affinities *affinities, struct string_pool *strings, const uint64_t *mask,
			   uint32_t cpus)
{
	char list[CPU_LIST_SIZE(AFFINITY_WORDS)];
	size_t size = cpu_list_format(mask, cpus, list);
	uint32_t id = string_pool_find(strings, list, size);
	struct affinity *affinity = map_get(&affinities->ours, id);

	/* If memory runs out here, the list merely stays in the pool for good. */
	if (!id && (id = string_pool_intern(strings, list, size)))
		affinity = map_get_or_add(&affinities->ours, id, sizeof(*affinity));
	if (affinity)
		*affinity = (struct affinity){ id, affinities->round };
	return id;
}

void affinities_forget(struct affinities *affinities, struct model *model)
{
	struct affinity *affinity;
	const struct task *task;

	if (affinities->ours.count > ALWAYS_KEPT) {
		MAP_FOR_EACH(&model->tasks.by_tid, task)
			if ((affinity = map_get(&affinities->ours, task->traits.affinity)))
				affinity->last_round = affinities->round;
		for (size_t cursor = 0; (affinity = map_next(&affinities->ours, &cursor));) {
			if (affinity->last_round == affinities->round)
				continue;
			string_pool_remove(&model->strings, affinity->id);
			map_remove(&affinities->ours, affinity->id);
			free(affinity);
			cursor--; /* The removal may have moved another entry here. */
		}
	}
	affinities->round++;
}

void affinities_release(struct affinities *affinities)
{
	map_release(&affinities->ours, free);
}
