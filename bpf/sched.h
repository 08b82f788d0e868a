/* The hot path: switches, wakeups and migrations. */
#pragma once

#include "stacks.h"

#define STATE_INDEX_SLEEPING 1
#define STATE_INDEX_BLOCKED 2
#define STATE_INDEX_IDLE 8
#define STATE_INDEX_PREEMPTED 9

#define THROTTLED_ANCESTORS 8

#define X86_64_NR_FUTEX 202
#define ARM64_NR_FUTEX 98
#define FUTEX_WAIT 0
#define FUTEX_LOCK_PI 6
#define FUTEX_WAIT_BITSET 9
#define FUTEX_LOCK_PI2 13
#define FUTEX_COMMAND_MASK 0x7f
#define FUTEX_PRIVATE_FLAG 0x80
#define MUTEX_CONTENDED 2

static __always_inline __u64 task_bits(struct task_struct *task)
{
	return BITS_PUT(BITS_TID, task->pid) | BITS_PUT(BITS_PRIO, task->prio + 1);
}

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

static __always_inline __u32 raw_state(const __u64 *arguments, struct task_struct *prev)
{
	if (settings.switch_has_state) {
		__u64 state;

		/*
		 * The asm keeps the load in this branch: an older kernel rejects it unless it is dead code.
		 */
		asm volatile("%0 = *(u64 *)(%1 + 24)" : "=r"(state) : "r"(arguments));
		return (__u32)state;
	}
	return state_word(prev);
}

/*
 * Mutexes sleep with a plain or a PI futex wait, or on the value 2. glibc's condition variables,
 * semaphores and joins use a bitset wait on other values, and are not locks.
 */
static __always_inline __u64 futex_lock_key(struct task_struct *task, __u64 address, __u32 op, __u32 value)
{
	__u32 command = op & FUTEX_COMMAND_MASK;

	if (command != FUTEX_WAIT && command != FUTEX_LOCK_PI && command != FUTEX_LOCK_PI2 &&
	    (command != FUTEX_WAIT_BITSET || value != MUTEX_CONTENDED))
		return 0;
	if (op & FUTEX_PRIVATE_FLAG)
		address ^= (__u64)task->tgid << 42;
	return BITS_PUT(BITS_LOCK, address * GOLDEN_RATIO >> 43 | 1);
}

/* Returns a note's bits for the user-space lock that the task goes to sleep on, or 0. */
static __always_inline __u64 lock_key(struct task_struct *task, __u32 state)
{
	if (!bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_task_pt_regs))
		return 0;
	/* Reaching the registers would be the dearest part of a switch, and most sleeps cannot be futex
	 * waits. */
	if (settings.futex_waits_freeze && !(state & TASK_FREEZABLE) &&
	    !(bpf_core_field_exists(task->pi_blocked_on) && task->pi_blocked_on))
		return 0;

	void *regs = (void *)bpf_task_pt_regs(task);
	struct pt_regs___x86 *x86 = regs;
	struct pt_regs___arm64 *arm = regs;

	if (bpf_core_field_exists(x86->orig_ax))
		return x86->orig_ax == X86_64_NR_FUTEX
			       ? futex_lock_key(task, x86->di, (__u32)x86->si, (__u32)x86->dx)
			       : 0;
	if (bpf_core_field_exists(arm->syscallno) && arm->syscallno == ARM64_NR_FUTEX)
		return futex_lock_key(task, arm->orig_x0, (__u32)arm->regs[1], (__u32)arm->regs[2]);
	return 0;
}

static __always_inline __u64 throttle_clock(struct cfs_rq *queue)
{
	if (bpf_core_field_exists(queue->throttled_clock_self_time))
		return queue->throttled_clock_self_time;
	if (bpf_core_field_exists(queue->throttled_clock_pelt_time))
		return queue->throttled_clock_pelt_time;
	if (bpf_core_field_exists(queue->throttled_clock_task_time))
		return queue->throttled_clock_task_time;
	return 0;
}

/*
 * Before Linux 6.6 the throttle clock runs slow on a slow CPU. So this note says when the group, or an
 * ancestor, was last throttled, and when its quota is refilled, which is when throttling ends.
 */
static __noinline void note_throttle_start(struct stage *stage, __u64 time, struct task_struct *next)
{
	struct sched_entity *entity = &next->se;
	struct cfs_rq *throttled = NULL;
	__u64 start = 0;

#pragma nounroll
	for (int depth = 0; entity && depth < THROTTLED_ANCESTORS; depth++) {
		struct cfs_rq *queue = BPF_CORE_READ(entity, cfs_rq);
		__u64 since = BPF_CORE_READ(queue, throttled_clock);

		if (since > start) {
			start = since;
			throttled = queue;
		}
		entity = BPF_CORE_READ(entity, parent);
	}

	__u64 period = BPF_CORE_READ(throttled, tg, cfs_bandwidth.period);
	__u64 refill = BPF_CORE_READ(throttled, tg, cfs_bandwidth.period_timer.node.expires);
	__u64 ago = BPF_CORE_READ(throttled, rq, clock) - start;

	if (period && ago >> 12 == BITS_GET(BITS_THROTTLE_AGO, BITS_PUT(BITS_THROTTLE_AGO, ago >> 12)))
		stage_push_note(stage, time,
				BITS_PUT(BITS_KIND, RECORD_NOTE_THROTTLE_START) |
					BITS_PUT(BITS_THROTTLE_AGO, ago >> 12) |
					BITS_PUT(BITS_THROTTLE_TO_REFILL,
						 (refill + ago - bpf_ktime_get_ns()) % period >> 11) |
					BITS_PUT(BITS_THROTTLE_PERIOD, period >> 11));
}

/* The throttle clock costs a record only in groups that have ever been throttled. */
static __always_inline void note_throttling(struct stage *stage, __u64 time, struct task_struct *next)
{
	if (!bpf_core_field_exists(next->se.cfs_rq))
		return;

	struct cfs_rq *queue = next->se.cfs_rq;
	__u64 clock = throttle_clock(queue);

	if (!clock || next->prio < MAX_RT_PRIO)
		return;

	__u32 group = (__u32)queue->tg->css.id;
	__u64 *seen = &stage->throttle_clocks[group % THROTTLE_CLOCK_SLOTS];

	if (!bpf_core_field_exists(queue->throttled_clock_self_time) &&
	    bpf_core_field_exists(queue->throttled_clock_pelt_time) && *seen != clock) {
		*seen = clock;
		note_throttle_start(stage, time, next);
	}
	stage_push_note(stage, time,
			BITS_PUT(BITS_KIND, RECORD_NOTE_THROTTLE) |
				BITS_PUT(BITS_THROTTLE_CLOCK, clock >> 10) |
				BITS_PUT(BITS_THROTTLE_GROUP, group));
}

/* A hidden thread leaves as the idle task would, so that nothing is drawn as waiting. */
static __always_inline __u64 hide(__u64 bits, bool prev_hidden, bool next_hidden)
{
	if (prev_hidden)
		bits = (bits & ~(BITS_PUT(BITS_SWITCH_PREV_TID, -1) | BITS_PUT(BITS_SWITCH_STATE, -1))) |
		       BITS_PUT(BITS_SWITCH_STATE, STATE_INDEX_IDLE) | BITS_PUT(BITS_SWITCH_PREV_HIDDEN, 1);
	return next_hidden ? bits | BITS_PUT(BITS_HIDDEN, 1) : bits;
}

/* This handler runs with interrupts off and never inside another, so it always has the stage. */
SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempted, struct task_struct *prev, struct task_struct *next)
{
	struct stage *stage = this_stage();

	if (!stage)
		return 0;

	__u64 time = stage_enter(stage);
	__u32 raw = raw_state(ctx, prev);
	__u32 state = preempted ? STATE_INDEX_PREEMPTED : state_index(raw, prev);
	int prev_tid = prev->pid;
	__u64 bits = BITS_PUT(BITS_KIND, RECORD_SWITCH) | task_bits(next) |
		     BITS_PUT(BITS_SWITCH_PREV_TID, prev_tid) | BITS_PUT(BITS_SWITCH_STATE, state);

	/*
	 * Other changes can wait for the task's next slice, but a new priority explains the slice that ends
	 * here.
	 */
	if (prev->prio != stage->current_prio)
		describe_if_changed(prev, prev_tid, time);
	stage->current_prio = next->prio;
	describe_if_changed(next, (int)BITS_GET(BITS_TID, bits), time);
	stage->in_softirq = stage->burst_open = 0; /* A real-time kernel can preempt a softirq. */

	bool prev_hidden = is_hidden(prev_tid), next_hidden = is_hidden((int)BITS_GET(BITS_TID, bits));

	if (state == STATE_INDEX_SLEEPING && !prev_hidden) {
		__u64 key = lock_key(prev, raw);

		if (key)
			stage_push_note(stage, time, BITS_PUT(BITS_KIND, RECORD_NOTE_LOCK) | key);
	} else if (state == STATE_INDEX_BLOCKED && !prev_hidden) {
		bits |= BITS_PUT(BITS_SWITCH_IO_WAIT, BPF_CORE_READ_BITFIELD_PROBED(prev, in_iowait));
	}
	if (!next_hidden)
		note_throttling(stage, time, next);
	if (!prev_hidden || !next_hidden) {
		stage->switches++;
		stage_push(stage, time, hide(bits, prev_hidden, next_hidden));
	}
	stage_leave(stage);
	stacks_on_switch(prev_tid, state, next, (int)BITS_GET(BITS_TID, bits), time);
	return 0;
}

#ifndef bpf_rdonly_cast
extern void *bpf_rdonly_cast(const void *address, __u32 type) __ksym __weak;
#endif

/* Reads any kernel address with a plain load. Any struct that is one 32-bit word would do for the cast. */
static __always_inline __u32 read_word(const void *address)
{
	struct refcount_struct *word =
		bpf_rdonly_cast(address, bpf_core_type_id_kernel(struct refcount_struct));

	return (__u32)word->refs.counter;
}

/*
 * x86 keeps the preempt count in a per-CPU variable, which BPF can reach only by way of this CPU's run queue.
 */
static __always_inline bool read_preempt_count(struct stage *stage, bool can_cast, __u32 *count)
{
	struct task_struct *current = NULL;

	if (bpf_core_field_exists(current->thread_info.preempt_count)) {
		current = (struct task_struct *)bpf_get_current_task();
		*count = (__u32)BPF_CORE_READ(current, thread_info.preempt_count);
		return true;
	}
	if (!settings.preempt_count_from_rq || !bpf_core_field_exists(current->se.cfs_rq))
		return false;
	if (!stage->preempt_count_address) {
		current = (struct task_struct *)bpf_get_current_task();
		stage->preempt_count_address =
			(__u64)BPF_CORE_READ(current, se.cfs_rq, rq) + (__u64)settings.preempt_count_from_rq;
	}

	void *address = (void *)stage->preempt_count_address;

	if (!can_cast)
		return !bpf_probe_read_kernel(count, sizeof(*count), address);
	*count = read_word(address);
	return true;
}

/* A real-time kernel can preempt a softirq, and so keeps that count in the task. */
static __always_inline bool serves_softirq(__u32 preempt_count)
{
	struct task_struct *current = NULL;

	if (!bpf_core_field_exists(current->softirq_disable_cnt))
		return preempt_count & SOFTIRQ_OFFSET;
	current = (struct task_struct *)bpf_get_current_task();
	return BPF_CORE_READ(current, softirq_disable_cnt) & SOFTIRQ_OFFSET;
}

static __always_inline __u32 wake_context(struct stage *stage, bool can_cast)
{
	__u32 count;

	if (!read_preempt_count(stage, can_cast, &count))
		return CONTEXT_UNKNOWN;
	if (count & settings.hardirq_mask)
		return CONTEXT_HARD_IRQ | (stage->in_timer[LEVEL_HARD] ? CONTEXT_TIMER : 0);
	if (serves_softirq(count))
		return CONTEXT_SOFT_IRQ | (stage->in_timer[LEVEL_SOFT] ? CONTEXT_TIMER : 0);
	return 0;
}

static __always_inline int record_waking(void *ctx, struct task_struct *task, bool can_cast)
{
	struct stage *stage = this_stage();

	if (!stage || is_hidden(task->pid))
		return 0;

	__u32 context = wake_context(stage, can_cast);

	stage_record(stage, RECORD_WAKING,
		     task_bits(task) | BITS_PUT(BITS_CPU, task_cpu(task)) |
			     BITS_PUT(BITS_WAKING_CONTEXT, context));
	stacks_on_waking(ctx, task->pid, context);
	return 0;
}

/* Only one of these two is loaded: some kernels reject an unknown function even in dead code. */
SEC("tp_btf/sched_waking")
int BPF_PROG(on_waking, struct task_struct *task)
{
	return record_waking(ctx, task, true);
}

SEC("tp_btf/sched_waking")
int BPF_PROG(on_waking_without_cast, struct task_struct *task)
{
	return record_waking(ctx, task, false);
}

SEC("tp_btf/sched_migrate_task")
int BPF_PROG(on_migrate, struct task_struct *task, int to)
{
	struct stage *stage = this_stage();

	if (stage && !is_hidden(task->pid))
		stage_record(stage, RECORD_MIGRATE,
			     task_bits(task) | BITS_PUT(BITS_CPU, task_cpu(task)) |
				     BITS_PUT(BITS_MIGRATE_TO, to));
	return 0;
}

static __always_inline void note_running(struct stage *stage)
{
	struct task_struct *current = (struct task_struct *)bpf_get_current_task();
	int tid = BPF_CORE_READ(current, pid);

	stage_record(stage, RECORD_NOTE_RUNNING,
		     BITS_PUT(BITS_TID, tid) | BITS_PUT(BITS_PRIO, BPF_CORE_READ(current, prio) + 1) |
			     BITS_PUT(BITS_HIDDEN, is_hidden(tid)));
}

/* This program is not attached: user space runs it on a CPU to learn its task, since it may never switch. */
SEC("raw_tp")
int probe_cpu(void *ctx)
{
	struct stage *stage = this_stage();

	if (stage)
		note_running(stage);
	return 0;
}
