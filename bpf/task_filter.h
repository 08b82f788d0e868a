/* Which tasks the user chose. A task is judged whenever it is described, and handlers only look it up. */
#pragma once

#include "filter.h"

#define CHOSEN_CGROUP_DEPTH 64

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
	__type(key, struct chosen_key);
	__type(value, __u8);
} chosen_ids SEC(".maps");

/* Of the recorder. */
__u32 our_namespace_level;
__u64 our_namespace;
__s32 our_pid;
char host_name[65]; /* Empty unless we have a name of our own, as a container does. */

__u64 newly_chosen;

static __always_inline struct upid *number_at(struct pid *pid, __u64 level)
{
	return (void *)((char *)&pid->numbers + level * bpf_core_type_size(struct upid));
}

/* Not attached: user space runs it before anything else. */
SEC("raw_tp")
int probe_recorder(void *ctx)
{
	struct task_struct *current = (struct task_struct *)bpf_get_current_task();
	struct pid *pid = BPF_CORE_READ(current, thread_pid);

	our_pid = BPF_CORE_READ(current, tgid);
	our_namespace_level = BPF_CORE_READ(pid, level);

	struct upid *number = number_at(pid, our_namespace_level);

	our_namespace = (__u64)BPF_CORE_READ(number, ns);

	struct upid *outermost = number_at(pid, 0);
	struct uts_namespace *host = BPF_CORE_READ(outermost, ns, child_reaper, nsproxy, uts_ns);

	if (host != BPF_CORE_READ(current, nsproxy, uts_ns))
		bpf_core_read_str(host_name, sizeof(host_name), &host->name.nodename);
	return 0;
}

/* Returns the task's id in our pid namespace, or 0 if it has none there. */
static __noinline int local_id(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *number = number_at(pid, our_namespace_level);

	if (BPF_CORE_READ(pid, level) < our_namespace_level ||
	    (__u64)BPF_CORE_READ(number, ns) != our_namespace)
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

static __always_inline bool is_chosen(int tid)
{
	return !OPTIONAL(chooses_tasks) || marks_of(tid) & MARK_CHOSEN;
}

static __always_inline bool is_hidden(int tid)
{
	return OPTIONAL(hides_others) && tid && !marks_of(tid);
}

static __always_inline bool id_is_chosen(enum chosen_kind kind, __u64 id)
{
	struct chosen_key key = { id, kind };

	return bpf_map_lookup_elem(&chosen_ids, &key);
}

static __noinline bool is_under_chosen(struct cgroup *cgroup, enum chosen_kind kind)
{
#pragma nounroll
	for (int depth = 0; cgroup && depth < CHOSEN_CGROUP_DEPTH; depth++) {
		if (id_is_chosen(kind, BPF_CORE_READ(cgroup, kn, id)))
			return true;
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	}
	if (cgroup)
		__sync_fetch_and_add(&limits_met[LIMIT_CGROUP_DEPTH], 1);
	return false;
}

static __always_inline bool is_in_chosen_cgroup(struct task_struct *task)
{
	if (!settings.chooses_cgroups || !bpf_core_field_exists(task->cgroups))
		return false;
	return is_under_chosen(BPF_CORE_READ(task, cgroups, dfl_cgrp), CHOSEN_CGROUP) ||
	       (bpf_core_field_exists(task->sched_task_group) &&
		is_under_chosen(BPF_CORE_READ(task, sched_task_group, css.cgroup), CHOSEN_CPU_CGROUP));
}

/* The globs of chosen names come first in their map. */
static __always_inline bool name_is_chosen(const char *name)
{
#pragma nounroll
	for (__u32 i = 0; i < MAX_CHOSEN_NAMES && i < settings.chosen_names; i++)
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
	if (id_is_chosen(CHOSEN_TID, (__u64)local_id(task)))
		*slot |= MARK_THREAD | MARK_SHOWN;
	if (id_is_chosen(CHOSEN_PID, (__u64)local_id(BPF_CORE_READ(task, group_leader))) ||
	    name_is_chosen(name))
		*slot |= MARK_PROCESS | MARK_SHOWN;
	if (is_in_chosen_cgroup(task))
		*slot |= MARK_CGROUP | MARK_SHOWN;
	else
		*slot &= ~MARK_CGROUP;
}

/* For a new task, while its creator runs. Whatever its tid was marked with before is void. */
static __always_inline void inherit_marks(struct task_struct *task)
{
	__u64 creator = bpf_get_current_pid_tgid();
	bool is_our_child = (int)(creator >> 32) == our_pid && task->tgid != our_pid;
	__u8 *slot = OPTIONAL(chooses_tasks) ? mark_slot((__u32)task->pid) : NULL;

	if (!slot)
		return;
	if (marks_of((int)creator) & (MARK_THREAD | MARK_PROCESS) ||
	    (settings.chooses_children && is_our_child))
		*slot = MARK_PROCESS | MARK_SHOWN;
	else
		*slot = 0;
}

/* For a task in a snapshot. A child can come before its parent, so user space repeats until none is new. */
static __always_inline void inherit_older_marks(struct task_struct *task)
{
	__u8 *slot = OPTIONAL(chooses_tasks) ? mark_slot((__u32)task->pid) : NULL;

	if (slot && (marks_of(task->tgid) & MARK_PROCESS ||
		     marks_of(BPF_CORE_READ(task, real_parent, pid)) & (MARK_THREAD | MARK_PROCESS)))
		*slot |= MARK_PROCESS | MARK_SHOWN;
}

/* An exec from a secondary thread gives it the process's id. */
static __always_inline void carry_marks(int from, int to)
{
	__u8 *slot = OPTIONAL(chooses_tasks) ? mark_slot((__u32)to) : NULL;

	if (slot)
		*slot |= marks_of(from);
}
