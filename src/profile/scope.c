#include "profile/scope.h"

#include <fnmatch.h>
#include <string.h>

#include "model/cgroup_name.h"

struct identity identity_of(const struct task *task)
{
	const struct task *process = task->leader ? task->leader : task;

	return (struct identity){
		.tid = task->tid,
		.pid = task->pid,
		.parent_pid = process->ppid,
		.own_tid = task_innermost_id(task),
		.own_pid = task_innermost_id(process),
		.local_tid = task->ids.local,
		.local_pid = process->ids.local,
		.cgroup = task->traits.cgroup,
		.generation = task_generation(task),
		.is_kthread = task->traits.is_kthread,
		.comm = task->comm,
		.process_name = process->comm,
	};
}

/* A name can hold a glob's characters, and the kernel keeps only the start of a long one. */
static bool name_matches(const char *pattern, const char *name)
{
	return strncmp(pattern, name, COMM_SIZE - 1) == 0 || fnmatch(pattern, name, 0) == 0;
}

static bool has_name(const char *const *patterns, const char *name)
{
	while (*patterns && !name_matches(*patterns, name))
		patterns++;
	return *patterns;
}

static bool has_id(const int32_t *ids, int32_t id, int32_t local_id)
{
	while (*ids && *ids != id && *ids != local_id)
		ids++;
	return *ids;
}

/* A path can be typed as it is under /sys/fs/cgroup, and with or without slashes at its ends. */
static bool is_inside(const char *path, const char *ancestor)
{
	static const char mount[] = "/sys/fs/cgroup";

	if (strncmp(ancestor, mount, strlen(mount)) == 0)
		ancestor += strlen(mount);
	ancestor += strspn(ancestor, "/");
	path += strspn(path, "/");

	size_t length = strlen(ancestor);

	while (length && ancestor[length - 1] == '/')
		length--;
	return strncmp(path, ancestor, length) == 0 && (!length || !path[length] || path[length] == '/');
}

static bool is_named(const struct model *model, const char *path, const char *pattern)
{
	if (*pattern == '/')
		return false;

	struct cgroup_name name = cgroup_name_of(&model->aliases, path);

	return cgroup_name_matches(&name, pattern);
}

static bool has_cgroup(const struct model *model, const char *const *ancestors, const char *path)
{
	while (path && *ancestors && !is_inside(path, *ancestors) && !is_named(model, path, *ancestors))
		ancestors++;
	return path && *ancestors;
}

bool scope_includes(const struct scope *scope, const struct identity *who)
{
	if (scope->chooses && !scope->chooses(scope->context, who->tid))
		return false;
	return (!scope->tids || has_id(scope->tids, who->tid, who->local_tid)) &&
	       (!scope->pids || has_id(scope->pids, who->pid, who->local_pid)) &&
	       (!scope->comms || has_name(scope->comms, who->comm.text)) &&
	       (!scope->cgroups || has_cgroup(scope->model, scope->cgroups,
					      string_pool_get(&scope->model->strings, who->cgroup)));
}

bool scope_includes_task(const struct scope *scope, const struct task *task)
{
	if (!scope_is_filtered(scope))
		return true;

	struct identity who = task ? identity_of(task) : (struct identity){ 0 };

	return task && scope_includes(scope, &who);
}

bool scope_includes_stack(const struct scope *scope, const struct stack *stack, const struct task *task)
{
	return scope_includes_task(
		scope, stack->kind == STACK_WAKER ? model_find_task(scope->model, stack->wakee) : task);
}
