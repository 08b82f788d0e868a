/*
 * The task filter marks the tasks that the user asked for. It is evaluated whenever a task is described, so
 * the other handlers only look a mark up.
 */
#pragma once

#include "filter.h"

#define CGROUP_SEARCH_DEPTH 64

struct mark_page {
	__u8 marks[MARKS_PER_PAGE];
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct mark_page);
} task_marks SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, struct task_key);
	__type(value, __u8);
} task_keys SEC(".maps");

static __always_inline struct upid *number_at(struct pid *pid, __u64 level)
{
	return (void *)((char *)&pid->numbers + level * bpf_core_type_size(struct upid));
}

/* This program is not attached: user space runs it once, before any other. */
SEC("raw_tp")
int probe_recorder(void *ctx)
{
	struct task_struct *current = (struct task_struct *)bpf_get_current_task();
	struct pid *pid = BPF_CORE_READ(current, thread_pid);

	shared.our_pid = BPF_CORE_READ(current, tgid);
	shared.our_namespace_level = BPF_CORE_READ(pid, level);

	struct upid *number = number_at(pid, shared.our_namespace_level);

	shared.our_namespace = (__u64)BPF_CORE_READ(number, ns);

	struct upid *outermost = number_at(pid, 0);
	struct uts_namespace *host = BPF_CORE_READ(outermost, ns, child_reaper, nsproxy, uts_ns);

	if (host != BPF_CORE_READ(current, nsproxy, uts_ns))
		bpf_core_read_str(shared.host_name, sizeof(shared.host_name), &host->name.nodename);
	return 0;
}

/* Returns the task's id in our pid namespace, or 0 if it has none there. */
static __noinline int local_id(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *number = number_at(pid, shared.our_namespace_level);

	if (BPF_CORE_READ(pid, level) < shared.our_namespace_level ||
	    (__u64)BPF_CORE_READ(number, ns) != shared.our_namespace)
		return 0;
	return BPF_CORE_READ(number, nr);
}

static __always_inline __u8 *mark_slot(__u32 tid)
{
	__u32 index = tid / MARKS_PER_PAGE;
	struct mark_page *page = bpf_map_lookup_elem(&task_marks, &index);

	return page ? &page->marks[tid % MARKS_PER_PAGE] : NULL;
}

static __always_inline __u8 marks_of(int tid)
{
	const __u8 *slot = mark_slot((__u32)tid);

	return slot ? *slot : 0;
}

static __always_inline bool task_filter_matches(int tid)
{
	return !OPTIONAL(has_task_filter) || marks_of(tid) & MARK_MATCHES;
}

static __always_inline bool is_hidden(int tid)
{
	return OPTIONAL(hides_others) && tid && !marks_of(tid);
}

static __always_inline bool has_key(enum task_key_kind kind, __u64 id)
{
	struct task_key key = { id, kind };

	return bpf_map_lookup_elem(&task_keys, &key);
}

static __noinline bool has_ancestor_key(struct cgroup *cgroup, enum task_key_kind kind)
{
#pragma nounroll
	for (int depth = 0; cgroup && depth < CGROUP_SEARCH_DEPTH; depth++) {
		if (has_key(kind, BPF_CORE_READ(cgroup, kn, id)))
			return true;
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	}
	if (cgroup)
		__sync_fetch_and_add(&shared.limits_met[LIMIT_CGROUP_DEPTH], 1);
	return false;
}

static __always_inline bool cgroup_matches(struct task_struct *task)
{
	if (!settings.filter_has_cgroups || !bpf_core_field_exists(task->cgroups))
		return false;
	return has_ancestor_key(BPF_CORE_READ(task, cgroups, dfl_cgrp), TASK_KEY_CGROUP) ||
	       (bpf_core_field_exists(task->sched_task_group) &&
		has_ancestor_key(BPF_CORE_READ(task, sched_task_group, css.cgroup), TASK_KEY_CPU_CGROUP));
}

/* The task filter's globs come first in the map of globs. */
static __always_inline bool comm_matches(const char *name)
{
#pragma nounroll
	for (__u32 i = 0; i < TASK_FILTER_MAX_NAMES && i < settings.filter_name_count; i++)
		if (name_matches(i, name))
			return true;
	return false;
}

/* Adds the marks that the task earns by itself to those that it has. */
static __noinline void task_filter_eval(struct task_struct *task, const char *name)
{
	__u8 *slot = mark_slot((__u32)task->pid);

	if (!slot)
		return;
	if (has_key(TASK_KEY_TID, (__u64)local_id(task)))
		*slot |= MARK_THREAD | MARK_SHOWN;
	if (has_key(TASK_KEY_PID, (__u64)local_id(BPF_CORE_READ(task, group_leader))) || comm_matches(name))
		*slot |= MARK_PROCESS | MARK_SHOWN;
	if (cgroup_matches(task))
		*slot |= MARK_CGROUP | MARK_SHOWN;
	else
		*slot &= ~MARK_CGROUP;
}

/* Marks a new task while its creator runs. The marks of an earlier task with that tid are dropped. */
static __always_inline void inherit_marks(struct task_struct *task)
{
	__u64 creator = bpf_get_current_pid_tgid();
	bool is_our_child = (int)(creator >> 32) == shared.our_pid && task->tgid != shared.our_pid;
	__u8 *slot = OPTIONAL(has_task_filter) ? mark_slot((__u32)task->pid) : NULL;

	if (!slot)
		return;
	if (marks_of((int)creator) & (MARK_THREAD | MARK_PROCESS) ||
	    (settings.filter_takes_children && is_our_child))
		*slot = MARK_PROCESS | MARK_SHOWN;
	else
		*slot = 0;
}

/*
 * Marks a task in a snapshot. A child can come before its parent, so user space repeats the snapshot until no
 * mark is new.
 */
static __always_inline void inherit_older_marks(struct task_struct *task)
{
	__u8 *slot = OPTIONAL(has_task_filter) ? mark_slot((__u32)task->pid) : NULL;

	if (slot && (marks_of(task->tgid) & MARK_PROCESS ||
		     marks_of(BPF_CORE_READ(task, real_parent, pid)) & (MARK_THREAD | MARK_PROCESS)))
		*slot |= MARK_PROCESS | MARK_SHOWN;
}

/* An exec from a secondary thread gives it the process's id. */
static __always_inline void carry_marks(int from, int to)
{
	__u8 *slot = OPTIONAL(has_task_filter) ? mark_slot((__u32)to) : NULL;

	if (slot)
		*slot |= marks_of(from);
}
