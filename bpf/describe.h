/*
 * Descriptions of tasks. The kernel has no tracepoint for a change of policy or affinity, so every
 * switch compares a signature of the next task with the one last described. The same check names tasks
 * that the snapshot could not see, and repairs a description that was lost.
 */
#pragma once

#include "task_filter.h"

#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL

static __always_inline __u32 *signature_slot(int tid)
{
	return &shared.signatures[(__u32)tid % SIGNATURE_SLOTS];
}

/* The loop is spelled out, since each index needs a CO-RE relocation of its own. */
#define FOR_4_WORDS(action, first) action(first) action((first) + 1) action((first) + 2) action((first) + 3)
#define FOR_AFFINITY_WORDS(action)                                                                           \
	do {                                                                                                 \
		FOR_4_WORDS(action, 0) FOR_4_WORDS(action, 4) FOR_4_WORDS(action, 8) FOR_4_WORDS(action, 12) \
	} while (0)

static __always_inline __u32 task_signature(struct task_struct *task, int tid)
{
	/* The verifier forbids arithmetic on a pointer, but not on the distance between two. */
	__u64 cgroups = bpf_core_field_exists(task->cgroups) ? (__u64)task->cgroups - (__u64)task : 0;

	barrier_var(cgroups);

	__u64 sum = task->start_time + ((__u64)tid << 40) + ((__u64)task->policy << 32) +
		    ((__u64)task->normal_prio << 20) + cgroups * 31;

#define MIX_WORD(i)                                                                                          \
	if ((i) >= settings.affinity_words)                                                                  \
		break;                                                                                       \
	sum = sum * GOLDEN_RATIO + task->cpus_mask.bits[i];
	FOR_AFFINITY_WORDS(MIX_WORD);
	return (__u32)((sum ^ sum >> 32) * GOLDEN_RATIO >> 32) | 1;
}

static __always_inline __u64 task_wake_flag(void)
{
	return wake_flag(&task_ring, settings.tasks_wake_mark);
}

static __always_inline void fill_cgroup_names(struct cgroup_record *record, struct cgroup *cgroup)
{
	record->size = 0;
	for (int depth = 0; depth < CGROUP_DEPTH; depth++) {
		/*
		 * The size is read back from the record, so that the verifier sees one state and not every
		 * sum.
		 */
		__u64 used = *(volatile __u32 *)&record->size;
		struct cgroup *parent = BPF_CORE_READ(cgroup, self.parent, cgroup);

		if (!parent || used >= CGROUP_NAMES_SIZE)
			break;

		long length = bpf_probe_read_kernel_str(record->names + used, CGROUP_NAME_SIZE,
							BPF_CORE_READ(cgroup, kn, name));
		if (length <= 0)
			break;
		record->size = (__u32)(used + (__u64)length);
		cgroup = parent;
	}
	record->reaches_root = !BPF_CORE_READ(cgroup, self.parent);
	record->ancestor_address = (__u64)cgroup;
	record->ancestor_id = BPF_CORE_READ(cgroup, kn, id);
}

static __noinline bool send_cgroup(struct cgroup *cgroup, __u64 id)
{
	struct cgroup_record *record = bpf_ringbuf_reserve(&task_ring, sizeof(*record), 0);

	if (!record)
		return false;
	record->header.kind = TASK_RECORD_CGROUP;
	record->id = id;
	fill_cgroup_names(record, cgroup);
	bpf_ringbuf_submit(record, task_wake_flag());
	return true;
}

/*
 * This program is not attached: user space runs it to continue a deep cgroup path. The id shows whether the
 * ancestor still exists.
 */
SEC("raw_tp")
int probe_cgroup(void *ctx)
{
	struct cgroup *cgroup = (struct cgroup *)shared.probed_cgroup.ancestor_address;

	if (BPF_CORE_READ(cgroup, kn, id) == shared.probed_cgroup.ancestor_id)
		fill_cgroup_names(&shared.probed_cgroup, cgroup);
	return 0;
}

/* Returns an id whose path user space has, or 0. Without a v2 cgroup, v1's cpu controller stands in. */
static __always_inline __u64 describe_cgroup(struct task_struct *task)
{
	if (!bpf_core_field_exists(task->cgroups))
		return 0;

	struct cgroup *cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp);
	__u64 hierarchy = 0;

	if (bpf_core_field_exists(task->sched_task_group) && !BPF_CORE_READ(cgroup, level)) {
		struct cgroup *cpu = BPF_CORE_READ(task, sched_task_group, css.cgroup);

		if (BPF_CORE_READ(cpu, level)) {
			cgroup = cpu;
			hierarchy = 1ULL << 63;
		}
	}

	__u64 id = BPF_CORE_READ(cgroup, kn, id) ^ hierarchy;
	__u64 *slot = &shared.described_cgroups[(id * GOLDEN_RATIO >> 32) % CGROUP_SLOTS];

	if (*slot != id && !send_cgroup(cgroup, id))
		return 0;
	*slot = id;
	return id;
}

static __always_inline void fill_header(struct task_header *header, enum task_record_kind kind, __u64 time,
					struct task_struct *task)
{
	header->time = time;
	header->start_time = task->start_time;
	header->kind = kind;
	header->prio = (__u8)(task->prio + 1);
	header->cpu = (__u16)bpf_get_smp_processor_id();
	header->tid = task->pid;
	header->pid = task->tgid;
	header->actor = (__s32)bpf_get_current_pid_tgid();
	if (is_hidden(header->actor))
		header->actor = ACTOR_HIDDEN;
}

static __always_inline void fill_namespace_ids(struct task_record *record, struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	__u32 levels = BPF_CORE_READ(pid, level);

	if (!levels) {
		record->local_tid = shared.our_namespace_level ? 0 : task->pid;
		return;
	}
	record->local_tid = local_id(task);
	if (levels > NESTED_NAMESPACES)
		__sync_fetch_and_add(&shared.limits_met[LIMIT_NAMESPACE_DEPTH], 1);
	for (__u32 i = 0; i < NESTED_NAMESPACES && i < levels; i++) {
		struct upid *number = number_at(pid, i + 1);

		record->nested_tids[i] = BPF_CORE_READ(number, nr);
	}
}

/* Sets the record's name, to `name` or else the task's own, and evaluates the task filter with it. */
static __always_inline void name_and_filter(struct task_record *record, struct task_struct *task,
					    const char *name)
{
	if (name)
		bpf_probe_read_kernel_str(record->comm, sizeof(record->comm), name);
	else
		bpf_core_read(record->comm, sizeof(record->comm), &task->comm);
	if (OPTIONAL(has_task_filter))
		task_filter_eval(task, record->comm);
}

/* Fills in all but the header and the union, and returns the signature that goes with it. */
static __noinline __u32 fill_description(struct task_record *record, struct task_struct *task,
					 const char *name)
{
	/*
	 * The signature is taken first, so that a later change leaves it stale and causes a new description.
	 */
	__u32 signature = task_signature(task, task->pid);

	name_and_filter(record, task, name);
	if (is_hidden(task->pid))
		return signature;
	fill_namespace_ids(record, task);
	record->cgroup = describe_cgroup(task);
	record->ppid = BPF_CORE_READ(task, real_parent, tgid);
	if (is_hidden(record->ppid))
		record->ppid = 0;
	record->uid = BPF_CORE_READ(task, real_cred, uid.val);
	record->oom_score_adj = BPF_CORE_READ(task, signal, oom_score_adj);
	record->policy = (__u16)task->policy;
	record->is_kthread = (task->flags & PF_KTHREAD) != 0;
	bpf_core_read(record->affinity, settings.affinity_words * sizeof(__u64), &task->cpus_mask);
	return signature;
}

static __always_inline __u32 description_size(void)
{
	return __builtin_offsetof(struct task_record, affinity) + settings.affinity_words * sizeof(__u64);
}

/* If the ring is full, the task's next switch tries again. */
static __always_inline bool send_description(struct task_record *record, __u32 signature)
{
	bool sent = is_hidden(record->header.tid) ||
		    !bpf_ringbuf_output(&task_ring, record, description_size(), task_wake_flag());

	*signature_slot(record->header.tid) = sent ? signature : 0;
	return sent;
}

static __noinline void describe(struct task_struct *task, __u64 time)
{
	struct task_record record = {};

	/*
	 * An exiting task is not described: it sheds its cgroup, and after another thread's exec even its
	 * tid.
	 */
	if (task->flags & PF_EXITING)
		return;
	fill_header(&record.header, TASK_RECORD_DESCRIBE, time, task);
	send_description(&record, fill_description(&record, task, NULL));
}

static __always_inline void describe_if_changed(struct task_struct *task, int tid, __u64 time)
{
	if (tid && *signature_slot(tid) != task_signature(task, tid))
		describe(task, time);
}
