/* What state a task is in, on kernels that keep it in different ways. */
#pragma once

#include "stage.h"

#define STATE_INDEX_SLEEPING 1
#define STATE_INDEX_BLOCKED 2
#define STATE_INDEX_IDLE 8
#define STATE_INDEX_PREEMPTED 9

#define X86_TS_COMPAT 0x0002
#define ARM64_TIF_32BIT (1UL << 22)

static __always_inline __u32 task_cpu(struct task_struct *task)
{
	if (bpf_core_field_exists(task->thread_info.cpu))
		return task->thread_info.cpu;
	return ((struct task_struct___old *)task)->cpu;
}

/* Returns the state as ftrace reports it, which is not the task's raw state word. */
static __always_inline __u32 state_index(__u32 raw, struct task_struct *task)
{
	if (raw <= TASK_UNINTERRUPTIBLE)
		return raw;
	if (raw & (TASK_RTLOCK_WAIT | TASK_FROZEN))
		return STATE_INDEX_BLOCKED;
	if ((raw & TASK_IDLE) == TASK_IDLE)
		return STATE_INDEX_IDLE;

	__u32 state = (raw | (__u32)task->exit_state) & TASK_REPORT;

	if (state >= 0x10)
		return state >= 0x40 ? 7 : state >= 0x20 ? 6 : 5;
	return state >= 0x08 ? 4 : state >= 0x04 ? 3 : state >= 0x02 ? 2 : state;
}

static __always_inline __u32 state_word(struct task_struct *task)
{
	if (bpf_core_field_exists(task->__state))
		return task->__state;
	return (__u32)((struct task_struct___old *)task)->state;
}

/* The width of this field and the next differs between kernels. One for a single CPU lacks this one. */
static __always_inline bool is_on_cpu(struct task_struct *task)
{
	if (bpf_core_field_exists(task->on_cpu))
		return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
	return (__u32)task->pid == current_tid();
}

/* From Linux 6.12 a sleeper can stay on its run queue for a while. */
static __always_inline bool is_queued(struct task_struct *task)
{
	return BPF_CORE_READ_BITFIELD_PROBED(task, on_rq) &&
	       !(bpf_core_field_exists(task->se.sched_delayed) && task->se.sched_delayed);
}

static __always_inline __u32 switch_count(struct task_struct *task)
{
	compiler_barrier();
	return (__u32)(task->nvcsw + task->nivcsw);
}

/* The task can be any kernel address. */
static __always_inline bool is_in_32_bit_call(struct task_struct *task)
{
	if (bpf_core_field_exists(task->thread_info.status))
		return BPF_CORE_READ(task, thread_info.status) & X86_TS_COMPAT;
	return BPF_CORE_READ(task, thread_info.flags) & ARM64_TIF_32BIT;
}

static __always_inline __u64 thread_pointer(struct task_struct *task)
{
	struct task_struct___arm64 *arm = (void *)task;

	if (bpf_core_field_exists(task->thread.fsbase))
		return BPF_CORE_READ(task, thread.fsbase);
	return BPF_CORE_READ(arm, thread.uw.tp_value);
}
