#include "model/task_table.h"

#include <stdlib.h>

struct task *task_table_get(struct task_table *table, int32_t tid)
{
	void *task = task_table_find(table, tid);

	if (task)
		return task;
	if (posix_memalign(&task, TASK_ALIGNMENT, sizeof(struct task)) != 0 ||
	    !map_put(&table->by_tid, (uint32_t)tid, task)) {
		free(task);
		return NULL;
	}
	table->added++;
	*(struct task *)task =
		(struct task){ .tid = tid, .prio = PRIO_DEFAULT, .traits.policy = POLICY_UNKNOWN };
	return task;
}

static uint64_t inner_key(int32_t pid, int32_t id)
{
	return (uint64_t)(uint32_t)pid << 32 | (uint32_t)id;
}

struct task *task_table_find_inner(const struct task_table *table, int32_t pid, int32_t id)
{
	return map_get(&table->by_inner_id, inner_key(pid, id));
}

static bool index_id(struct task_table *table, struct task *task, int32_t pid, int32_t id)
{
	return !id || map_put(&table->by_inner_id, inner_key(pid, id), task);
}

static void forget_id(struct task_table *table, const struct task *task, int32_t pid, int32_t id)
{
	if (id && task_table_find_inner(table, pid, id) == task)
		map_remove(&table->by_inner_id, inner_key(pid, id));
}

static void forget_ids(struct task_table *table, const struct task *task)
{
	if (task->pid)
		forget_id(table, task, task->pid, task_innermost_id(task));
	forget_id(table, task, 0, task->ids.local);
}

bool task_table_set_ids(struct task_table *table, struct task *task, const struct namespace_ids *ids)
{
	forget_ids(table, task);
	task->ids = *ids;
	return (!task->pid || index_id(table, task, task->pid, task_innermost_id(task))) &&
	       index_id(table, task, 0, task->ids.local);
}

static void task_free(void *pointer)
{
	struct task *task = pointer;

	sections_free(task->section);
	free(task->cmdline);
	free(task);
}

void task_table_remove(struct task_table *table, struct task *task)
{
	forget_ids(table, task);
	if (task->leader)
		task->leader->followers--;
	map_remove(&table->by_tid, (uint32_t)task->tid);
	task_free(task);
}

bool task_join_process(struct task *task, struct task *leader)
{
	if (leader != task) {
		if (leader->leader)
			return false;
		leader->pid = leader->tid;
		leader->followers++;
		task->leader = leader;
	}
	task->pid = leader->tid;
	return true;
}

struct task *task_table_find_parent(const struct task_table *table, const struct task *process)
{
	struct task *parent = task_table_find(table, process->ppid);

	return parent && parent->birth <= process->birth ? parent : NULL;
}

void task_table_release(struct task_table *table)
{
	map_release(&table->by_tid, task_free);
	map_release(&table->by_inner_id, NULL);
}
