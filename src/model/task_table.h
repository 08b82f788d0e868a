/* The tasks that exist, and the processes that they form. It knows nothing of CPUs or thread states. */
#pragma once

#include "base/map.h"
#include "model/task.h"

/* A zeroed struct is empty. */
struct task_table {
	struct map by_tid;
	struct map by_inner_id; /* Holds the tasks that are in pid namespaces. */
	uint64_t births;	/* How many tasks were born during the trace. */
	uint64_t added;		/* How many were ever added, born or not. */
};

static inline struct task *task_table_find(const struct task_table *table, int32_t tid)
{
	return map_get(&table->by_tid, (uint32_t)tid);
}

/* Returns the task with that tid, which is new if there was none; NULL when out of memory. */
struct task *task_table_get(struct task_table *table, int32_t tid);

/* Frees the task. No other task may have it as its leader. */
void task_table_remove(struct task_table *table, struct task *task);

/* Puts a task that has no process yet into that of `leader`, which can be the task itself. */
bool task_join_process(struct task *task, struct task *leader);

/* Returns false when out of memory. */
bool task_table_set_ids(struct task_table *table, struct task *task, const struct namespace_ids *ids);

/* Finds a thread by the id that its process knows it by. A pid of 0 stands for the recorder's namespace. */
struct task *task_table_find_inner(const struct task_table *table, int32_t pid, int32_t id);

/* Returns the main thread of a process's first parent, or NULL if that is gone or was never seen. */
struct task *task_table_find_parent(const struct task_table *table, const struct task *process);

void task_table_release(struct task_table *table);
