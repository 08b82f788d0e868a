#include "analysis/exited_tasks.h"

enum {
	EXITED_TASKS_KEPT = 16384
};

bool exited_tasks_remember(struct exited_tasks *exited, const struct task *task)
{
	if (!RING_RESERVE(&exited->ring, EXITED_TASKS_KEPT))
		return false;

	struct identity *place = RING_PUSH(&exited->ring);
	uint64_t old_key = task_key(place->tid, place->generation);

	if (exited_tasks_find(exited, old_key) == place)
		map_remove(&exited->by_task, old_key);
	*place = identity_of(task);
	return map_put(&exited->by_task, task_key(place->tid, place->generation), place);
}

void exited_tasks_release(struct exited_tasks *exited)
{
	map_release(&exited->by_task, NULL);
	free(exited->ring.items);
}
