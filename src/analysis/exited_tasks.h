/* The tasks that exited last, so that a slice can be named after its task has gone. */
#pragma once

#include "base/ring.h"
#include "profile/scope.h"

/* A zeroed struct is empty. */
struct exited_tasks {
	RING(struct identity) ring;
	struct map by_task;
};

/* Returns a key that tells apart the tasks that have had one tid. */
static inline uint64_t task_key(int32_t tid, uint16_t generation)
{
	return (uint64_t)generation << 32 | (uint32_t)tid;
}

/* Returns false when out of memory. */
bool exited_tasks_remember(struct exited_tasks *exited, const struct task *task);

/* Takes a task_key(). Returns NULL if the task has been forgotten. */
static inline const struct identity *exited_tasks_find(const struct exited_tasks *exited, uint64_t key)
{
	return map_get(&exited->by_task, key);
}

void exited_tasks_release(struct exited_tasks *exited);
