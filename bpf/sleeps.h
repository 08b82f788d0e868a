/*
 * The facts of a sleep. They are taken at its wakeup, when the sleeper's registers and stack are at rest, and
 * only if the sleep was long or uninterruptible. A pass over all tasks takes those of sleeps that have not
 * ended.
 */
#pragma once

#include "futexes.h"
#include "sleep_polls.h"
#include "stacks.h"
#include "task_state.h"

#define F_SETLKW 7
#define F_OFD_SETLKW 38
/* Neighbouring tids are this many slots apart, so that their CPUs do not fight over a cache line. */
#define STAMP_STRIDE 9
#define LONGEST_COMPLETION_NS 1000000
#define LARGEST_KERNEL_STACK 32768

static __always_inline __u64 *stamp_slot(int tid)
{
	return &shared.sleeps.stamps[(__u32)tid * STAMP_STRIDE % STAMP_SLOTS];
}

static __always_inline void stamp_thread(int tid, __u64 time)
{
	if (tid)
		*stamp_slot(tid) = STAMP(time, tid);
}

/* Returns the time since the thread's stamp, in STAMP()'s units. If the low bits are not 0, that is unknown.
 */
static __always_inline __u64 stamp_age(int tid, __u64 time)
{
	return STAMP(time, tid) - *stamp_slot(tid);
}

static __always_inline bool is_long_sleep(__u64 age)
{
	return age >= settings.shortest_sleep || age & STAMP_TID_MASK;
}

static __always_inline __u64 *kernel_lock_slot(int tid)
{
	return &shared.sleeps.kernel_locks[(__u32)tid % THREAD_MARK_SLOTS];
}

static __always_inline struct detour_mark *detour_slot(int tid)
{
	return &shared.sleeps.detours[(__u32)tid % THREAD_MARK_SLOTS];
}

/* An exception or an interrupt leaves -1 for the call's number. */
static __always_inline void read_registers(struct scratch *scratch)
{
	const struct pt_regs___x86 *x86 = scratch->registers;
	const struct pt_regs___arm64 *arm = scratch->registers;

	if (bpf_core_field_exists(x86->orig_ax)) {
		scratch->sleep.syscall = (int)BPF_CORE_READ(x86, orig_ax);
		scratch->arguments[0] = BPF_CORE_READ(x86, di);
		scratch->arguments[1] = BPF_CORE_READ(x86, si);
		scratch->arguments[2] = BPF_CORE_READ(x86, dx);
		scratch->user_sp = BPF_CORE_READ(x86, sp);
	} else {
		scratch->sleep.syscall = BPF_CORE_READ(arm, syscallno);
		scratch->arguments[0] = BPF_CORE_READ(arm, orig_x0);
		scratch->arguments[1] = BPF_CORE_READ(arm, regs[1]);
		scratch->arguments[2] = BPF_CORE_READ(arm, regs[2]);
		scratch->user_sp = BPF_CORE_READ(arm, sp) ?: BPF_CORE_READ(arm, regs[13]);
	}
}

__noinline int identify_call(__u32 user)
{
	struct scratch *scratch = scratch_of(user);

	if (!scratch || !scratch->registers)
		return 0;
	read_registers(scratch);

	struct sleep_record *sleep = &scratch->sleep;
	__u64 number = (__u32)sleep->syscall;

	/* The workers of io_uring and vhost belong to a process, but have never run its code. */
	if (!scratch->user_sp) {
		scratch->registers = NULL;
		sleep->syscall = -1;
		return 0;
	}
	barrier_var(number);
	if (sleep->syscall < 0)
		sleep->syscall = -1;
	else if (is_in_32_bit_call(scratch->task))
		sleep->syscall |= SYSCALL_32_BIT;
	else if (number < CALL_NUMBERS)
		sleep->call = shared.call_classes[number];
	return 0;
}

static __always_inline int note_descriptor(struct scratch *scratch, __u32 fd)
{
	scratch->file = file_of(scratch->task, fd);
	return 0;
}

__noinline int examine_call(__u32 user)
{
	struct scratch *scratch = scratch_of(user);

	if (!scratch)
		return 0;

	struct sleep_record *sleep = &scratch->sleep;
	struct task_struct *task = scratch->task;
	__u32 first = (__u32)scratch->arguments[0], second = (__u32)scratch->arguments[1];

	switch (sleep->call) {
	case CALL_FCNTL:
		sleep->call = second == F_SETLKW || second == F_OFD_SETLKW ? CALL_FILE_LOCK : CALL_OTHER;
		return sleep->call ? note_descriptor(scratch, first) : 0;
	case CALL_SENDFILE:
		/* Only a pipe or a socket makes it sleep interruptibly, and of two files either can be the
		 * slow one. */
		if (sleep->state != STATE_INDEX_SLEEPING)
			return type_of_file(file_of(task, first)) == FILE_DATA
				       ? 0
				       : note_descriptor(scratch, second);
		__attribute__((fallthrough));
	case CALL_WRITE:
		sleep->clues |= CLUE_WRITING;
		__attribute__((fallthrough));
	case CALL_READ:
	case CALL_CONNECT:
	case CALL_FILE_LOCK:
		return note_descriptor(scratch, first);
	case CALL_EPOLL:
		return examine_epoll(user, file_of(task, first));
	case CALL_POLL:
	case CALL_SELECT:
		if (sleep->call == CALL_POLL ? second : first)
			return examine_poll(user);
		sleep->call = CALL_TIMER;
		return 0;
	case CALL_RESTART:
		return examine_poll(user);
	case CALL_IO_URING:
		sleep->set = mix((__u64)BPF_CORE_READ(task, files), first);
		return 0;
	case CALL_FUTEX:
		return examine_futex(user, second, (__u32)scratch->arguments[2]);
	case CALL_FUTEX_WAIT:
		return examine_futex(user, op_of_futex_wait(0), second);
	default:
		return 0;
	}
}

/* Finishes the record that begin_sleep() has started. */
__noinline int examine_sleep(__u32 user)
{
	struct scratch *scratch = scratch_of(user);

	if (!scratch)
		return 0;

	struct sleep_record *sleep = &scratch->sleep;
	struct task_struct *task = scratch->task;
	int tid = sleep->tid;

	identify_call(user);
	sleep->function = describe_function(scratch, user);
	/* The freezer of cgroups also counts a parent in vfork() as frozen. */
	if (BPF_CORE_READ_BITFIELD_PROBED(task, frozen))
		sleep->clues |= sleep->state == STATE_INDEX_BLOCKED ? CLUE_VFORK : CLUE_FROZEN;
	if (sleep->state == STATE_INDEX_BLOCKED && (*kernel_lock_slot(tid) & STAMP_TID_MASK) == (__u32)tid)
		sleep->clues |= CLUE_KERNEL_LOCK;
	if (detour_slot(tid)->tid == (__u32)tid)
		sleep->clues |= CLUE_RECLAIM;
	if (sleep->clues & (CLUE_FROZEN | CLUE_KERNEL_LOCK | CLUE_RECLAIM) ||
	    sleep->state > STATE_INDEX_BLOCKED || !scratch->registers)
		return 0;
	if (sleep->syscall >= 0) {
		examine_call(user);
	} else if (sleep->clues & CLUE_IO_WAIT) {
		sleep->clues |= CLUE_PAGE_FAULT;
		examine_fault(user, (__u64)scratch->registers);
	}
	return scratch->file ? examine_file(user, scratch->file) : 0;
}

/* Does the part that needs the verifier to know the task's type. `raw` is the task's state word. */
static __always_inline void begin_sleep(struct scratch *scratch, struct task_struct *task, __u32 raw,
					__u64 time)
{
	int tid = task->pid;
	__u64 age = stamp_age(tid, time);

	scratch->sleep = (struct sleep_record){
		.tag = TAG_SLEEP,
		.tid = tid,
		.time = time,
		.syscall = -1,
		.state = (__u8)state_index(raw, task),
		.clues = BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait) * CLUE_IO_WAIT,
	};
	if (settings.records_objects && task_filter_matches(tid))
		scratch->sleep.clues |= CLUE_CHOSEN;
	if (raw & TASK_WAKEKILL && bpf_core_field_exists(task->in_memstall) &&
	    BPF_CORE_READ_BITFIELD_PROBED(task, in_memstall))
		scratch->sleep.clues |= CLUE_KILLABLE_STALL;
	if (raw & TASK_FROZEN)
		scratch->sleep.clues |= CLUE_FROZEN;
	scratch->task = task;
	scratch->registers = user_registers(task);
	scratch->slept_at = age & STAMP_TID_MASK ? 0 : time - STAMP_NS(age);
	scratch->return_address = 0;
	scratch->file = 0;
	scratch->has_timed_out = false;
}

/* The kernel leaves the scheduler's functions out of another task's stack, so one frame is enough. */
static __always_inline void take_return_address(struct scratch *scratch, struct task_struct *task)
{
	if (bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_snprintf))
		bpf_get_task_stack(task, &scratch->return_address, sizeof(scratch->return_address), 0);
}

/* Notes what the handlers that led to this wakeup have left in the stage. */
__noinline int examine_waker(__u32 context)
{
	struct scratch *scratch = scratch_of(SCRATCH_WAKING);
	struct stage *stage = this_stage();

	if (!scratch || !stage)
		return 0;
	if (stage->completed_disk && stage->completed_context == context &&
	    stage->completed_at > stage->slice_start &&
	    scratch->sleep.time - stage->completed_at < LONGEST_COMPLETION_NS) {
		scratch->sleep.disk = stage->completed_disk;
		scratch->sleep.clues |= CLUE_COMPLETION;
	} else if (context & CONTEXT_TIMER && stage->in_timer[LEVEL_HARD]) {
		struct task_struct *task = scratch->task;
		struct hrtimer *timer = (void *)stage->timer;
		__s64 expiry = stage->timer_expiry - BPF_CORE_READ(timer, base, offset);
		__s64 late = (__s64)bpf_ktime_get_ns() - expiry;

		scratch->sleep.late_ns = late > 0 ? (__u64)late : 0;
		scratch->has_timed_out =
			stage->timer - (__u64)BPF_CORE_READ(task, stack) < LARGEST_KERNEL_STACK;
	}
	return 0;
}

/* A thread that has not left its CPU yet is not asleep, and a kernel thread's other sleeps are idleness. */
static __noinline void send_sleep(struct task_struct *task, __u64 time, __u32 context)
{
	struct scratch *scratch = scratch_of(SCRATCH_WAKING);
	__u32 raw = state_word(task);
	bool is_blocked = state_index(raw, task) == STATE_INDEX_BLOCKED;

	if (!scratch || is_on_cpu(task) || (!is_blocked && task->flags & PF_KTHREAD))
		return;
	begin_sleep(scratch, task, raw, time);
	scratch->sleep.cpu = (__u16)bpf_get_smp_processor_id();
	examine_waker(context);
	/* The most frequent of these sleeps are for a disk, and need no function to explain them. */
	if (is_blocked && !(scratch->sleep.clues & CLUE_COMPLETION && scratch->sleep.clues & CLUE_IO_WAIT))
		take_return_address(scratch, task);
	examine_sleep(SCRATCH_WAKING);
	if (!send_detail(&scratch->sleep, sizeof(scratch->sleep)))
		count_limit(LIMIT_SLEEP_RECORDS);
}

/* A wait for a disk in io_uring or AIO is interruptible, and matters however short it is. */
static __always_inline void sleeps_on_waking(const struct stage *stage, struct task_struct *task, int tid,
					     __u64 time, __u32 context)
{
	if (is_long_sleep(stamp_age(tid, time)) ||
	    state_word(task) & (TASK_UNINTERRUPTIBLE | TASK_RTLOCK_WAIT) ||
	    (context && stage->completed_disk && stage->completed_context == context))
		send_sleep(task, time, context);
}

static __always_inline bool may_examine(struct task_struct *task, __u32 state)
{
	bool is_blocked = state == STATE_INDEX_BLOCKED;

	if (!is_blocked && task->flags & PF_KTHREAD)
		return false;
	if (is_blocked ? shared.pass.examinations_left[1]-- > 0 : shared.pass.examinations_left[0]-- > 0)
		return true;
	count_limit(LIMIT_SLEEPERS);
	return false;
}

/*
 * Lists the threads that have been asleep since before the pass's time. Another thread's stamp in the slot is
 * later than this thread's own was, so it errs towards leaving the thread out.
 */
SEC("iter/task")
int list_sleepers(struct bpf_iter__task *ctx)
{
	struct scratch *scratch = scratch_of(SCRATCH_PASS);
	struct task_struct *task = ctx->task;

	if (!task || !scratch || is_hidden(task->pid) ||
	    (shared.pass.only_tid && shared.pass.only_tid != task->pid))
		return 0;

	__u32 switches = switch_count(task), raw = state_word(task), state = state_index(raw, task);
	__u64 stamp = *stamp_slot(task->pid);

	if (!state || task->exit_state || raw & TASK_DEAD || is_on_cpu(task) || is_queued(task) ||
	    (stamp && (__s64)(stamp - STAMP(shared.pass.time, 0)) >= 0))
		return 0;
	begin_sleep(scratch, task, raw, shared.pass.time);
	scratch->sleep.cpu = (__u16)task_cpu(task);
	scratch->sleep.switches = switches;
	scratch->sleep.clues |= CLUE_ONGOING;
	if (may_examine(task, state)) {
		if (scratch->sleep.state == STATE_INDEX_BLOCKED)
			take_return_address(scratch, task);
		examine_sleep(SCRATCH_PASS);
	} else {
		scratch->sleep.clues |= CLUE_ONLY_STATE;
	}
	/* If the thread has run meanwhile, the facts can be those of another sleep. */
	if (!is_on_cpu(task) && switch_count(task) == switches)
		bpf_seq_write(ctx->meta->seq, &scratch->sleep, sizeof(scratch->sleep));
	return 0;
}
