/* The hot path: switches, wakeups and migrations. */
#pragma once

#include "contexts.h"

#define THROTTLED_ANCESTORS 8

#define X86_64_NR_FUTEX 202
#define ARM64_NR_FUTEX 98
#define NR_FUTEX_WAIT 455

static __always_inline __u64 task_bits(struct task_struct *task)
{
	return BITS_PUT(BITS_TID, task->pid) | BITS_PUT(BITS_PRIO, task->prio + 1);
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

static __always_inline __u64 futex_lock_key(struct task_struct *task, long call, const __u64 arguments[4],
					    __u64 sp)
{
	__u64 address = arguments[0];
	__u32 op = call == NR_FUTEX_WAIT ? op_of_futex_wait(arguments[3]) : (__u32)arguments[1];

	/* Only the memory of tasks that get objects is read. */
	if (address % sizeof(__u64) && !(settings.records_objects && task_filter_matches(task->pid)))
		return 0;
	if (!futex_is_lock(address, op, (__u32)(call == NR_FUTEX_WAIT ? arguments[1] : arguments[2]), sp))
		return 0;
	if (op & FUTEX_PRIVATE_FLAG)
		address ^= (__u64)task->tgid << 42;
	return BITS_PUT(BITS_LOCK, address * GOLDEN_RATIO >> 43 | 1);
}

/* Reaching the registers would be the dearest part of a switch, and most sleeps cannot be futex waits. */
static __always_inline bool may_wait_on_futex(struct task_struct *task, __u32 state)
{
	return bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_task_pt_regs) &&
	       (!settings.futex_waits_freeze || state & TASK_FREEZABLE ||
		(bpf_core_field_exists(task->pi_blocked_on) && task->pi_blocked_on));
}

/* Returns a note's bits for the user-space lock that the task goes to sleep on, or 0. */
static __always_inline __u64 lock_key(struct task_struct *task)
{
	void *regs = (void *)bpf_task_pt_regs(task);
	struct pt_regs___x86 *x86 = regs;
	struct pt_regs___arm64 *arm = regs;

	if (bpf_core_field_exists(x86->orig_ax)) {
		long call = (long)x86->orig_ax;

		if (call != X86_64_NR_FUTEX && call != NR_FUTEX_WAIT)
			return 0;
		return futex_lock_key(task, call, (__u64[]){ x86->di, x86->si, x86->dx, x86->r10 }, x86->sp);
	}

	long call = arm->syscallno;

	if (call != ARM64_NR_FUTEX && call != NR_FUTEX_WAIT)
		return 0;
	return futex_lock_key(task, call, (__u64[]){ arm->orig_x0, arm->regs[1], arm->regs[2], arm->regs[3] },
			      arm->sp);
}

static __noinline void note_lock(struct stage *stage, __u64 time, struct task_struct *task)
{
	__u64 key = lock_key(task);

	if (key)
		stage_push_note(stage, time, BITS_PUT(BITS_KIND, RECORD_NOTE_LOCK) | key);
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
__noinline int note_throttle_start(__u64 time, __u64 entity_address)
{
	struct sched_entity *entity = (void *)entity_address;
	struct stage *stage = this_stage();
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

	if (stage && period &&
	    ago >> 12 == BITS_GET(BITS_THROTTLE_AGO, BITS_PUT(BITS_THROTTLE_AGO, ago >> 12)))
		stage_push_note(stage, time,
				BITS_PUT(BITS_KIND, RECORD_NOTE_THROTTLE_START) |
					BITS_PUT(BITS_THROTTLE_AGO, ago >> 12) |
					BITS_PUT(BITS_THROTTLE_TO_REFILL,
						 (refill + ago - bpf_ktime_get_ns()) % period >> 11) |
					BITS_PUT(BITS_THROTTLE_PERIOD, period >> 11));
	return 0;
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
		note_throttle_start(time, as_number(stage, &next->se));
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

	/*
	 * Other changes can wait for the task's next slice, but a new priority explains the slice that ends
	 * here. Descriptions come first, since the verifier checks them again for every path that leads to
	 * them.
	 */
	if (prev->prio != stage->current_prio)
		describe_if_changed(prev, prev->pid, time);
	describe_if_changed(next, next->pid, time);
	detours_on_switch(stage, time);
	stage->current_prio = (__s16)next->prio;
	rt_limits_on_switch(time, prev->prio, next, stage->current_prio);
	stage->in_softirq = stage->burst_open = 0; /* A real-time kernel can preempt a softirq. */
	stage->doubts_sender = 0;

	int prev_tid = prev->pid;
	__u64 bits = BITS_PUT(BITS_KIND, RECORD_SWITCH) | task_bits(next) |
		     BITS_PUT(BITS_SWITCH_PREV_TID, prev_tid);
	bool prev_hidden = is_hidden(prev_tid), next_hidden = is_hidden((int)BITS_GET(BITS_TID, bits));

	stamp_thread(prev_tid, time);
	if (!next_hidden)
		note_throttling(stage, time, next);

	__u32 raw = raw_state(ctx, prev);
	__u32 state = preempted ? STATE_INDEX_PREEMPTED : state_index(raw, prev);

	bits |= BITS_PUT(BITS_SWITCH_STATE, state);
	if (state == STATE_INDEX_SLEEPING && !prev_hidden && may_wait_on_futex(prev, raw))
		note_lock(stage, time, prev);
	else if (state == STATE_INDEX_BLOCKED && !prev_hidden)
		bits |= BITS_PUT(BITS_SWITCH_IO_WAIT, BPF_CORE_READ_BITFIELD_PROBED(prev, in_iowait));
	if (!prev_hidden || !next_hidden) {
		stage->switches++;
		stage_push(stage, time, hide(bits, prev_hidden, next_hidden));
	}
	stage_leave(stage);
	stacks_on_switch(prev_tid, state, next, (int)BITS_GET(BITS_TID, bits), time);
	return 0;
}

static __always_inline int record_waking(void *ctx, struct task_struct *task, bool can_cast)
{
	struct stage *stage = this_stage();

	if (!stage || is_hidden(task->pid))
		return 0;

	__u32 context = wake_context(stage, can_cast);
	__u64 bits = BITS_PUT(BITS_KIND, RECORD_WAKING) | task_bits(task) |
		     BITS_PUT(BITS_CPU, task_cpu(task)) | BITS_PUT(BITS_WAKING_CONTEXT, context);
	bool is_nested = stage->busy;
	__u64 time = stage_enter(stage);

	/* The facts are in the ring before the wakeup is staged, so user space never has it without them. */
	sleeps_on_waking(stage, task, task->pid, time, context);
	if (task->prio < MAX_RT_PRIO)
		stamp_thread(task->pid, time);
	if (is_nested) {
		send_lone_record(stage, time, bits);
	} else {
		stage_push(stage, time, bits);
		stage_leave(stage);
	}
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
