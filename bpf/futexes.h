/* Which futex waits are for a lock. The kernel knows that only of PI futexes; the rest is told by the value.
 */
#pragma once

#include "objects.h"

#define FUTEX_WAIT 0
#define FUTEX_LOCK_PI 6
#define FUTEX_WAIT_BITSET 9
#define FUTEX_LOCK_PI2 13
#define FUTEX_COMMAND_MASK 0x7f
#define FUTEX_PRIVATE_FLAG 0x80
#define FUTEX_CLOCK_REALTIME 0x100
#define FUTEX_WAITERS 0x80000000
#define MUTEX_CONTENDED 2
#define RWLOCK_CONTENDED 3
#define OWN_FRAME_SIZE 1024
#define JOIN_CANDIDATES 64

/*
 * Two things that are no locks wait as a mutex does, but on a word at an odd multiple of 4: glibc's barrier
 * for two threads, whose next word is that 2, and musl's condition variable, whose word is in the waiter's
 * frame. `sp` is 0 if the waiter's memory is not the current one, or must not be read.
 */
static __always_inline bool is_plain_mutex(__u64 address, __u64 sp)
{
	__u32 next;

	if (address % sizeof(__u64) == 0)
		return true;
	return sp && address - sp > OWN_FRAME_SIZE &&
	       !bpf_probe_read_user(&next, sizeof(next), (void *)(address + sizeof(next))) && next != 2;
}

/* Semaphores, condition variables and the parking of Go and Rust wait on 0, -1 or a count. */
__noinline int futex_is_lock(__u64 address, __u32 op, __u32 value, __u64 sp)
{
	__u32 command = op & FUTEX_COMMAND_MASK;

	if (command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2)
		return true;
	if (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET)
		return false;
	/* A robust mutex holds its owner's tid below this bit, and musl's mutex a small number. */
	if (value > FUTEX_WAITERS)
		return value - FUTEX_WAITERS <= STAMP_TID_MASK;
	if (command == FUTEX_WAIT_BITSET)
		return value == MUTEX_CONTENDED || (value == RWLOCK_CONTENDED && op & FUTEX_CLOCK_REALTIME);
	return value == MUTEX_CONTENDED && is_plain_mutex(address, sp);
}

/* futex_wait() takes the value second, and its flags have the same bit for a private futex. */
static __always_inline __u32 op_of_futex_wait(__u64 flags)
{
	return FUTEX_WAIT_BITSET | (flags & FUTEX_PRIVATE_FLAG);
}

/* A thread that exits has the kernel clear a word and wake its waiters, and a join waits on that word. */
__noinline int is_exit_word(__u64 task_address, __u64 address)
{
	__u64 offset = bpf_core_field_offset(struct task_struct, thread_node);
	__u64 first = task_address + offset, link = first;

#pragma nounroll
	for (int i = 0; i < JOIN_CANDIDATES; i++) {
		link = read_u64(link);
		if (link == first)
			break;
		if ((__u64)BPF_CORE_READ((struct task_struct *)(link - offset), clear_child_tid) == address)
			return true;
	}
	return false;
}

/* A condition variable that counts its signals passes the values of a lock once, and then goes beyond them.
 */
static __always_inline bool has_counted_up(__u64 address, __u32 op, __u32 value)
{
	__u32 now;

	return (op & FUTEX_COMMAND_MASK) == FUTEX_WAIT_BITSET && value <= RWLOCK_CONTENDED &&
	       !bpf_probe_read_user(&now, sizeof(now), (void *)address) &&
	       now > (op & FUTEX_CLOCK_REALTIME ? RWLOCK_CONTENDED : MUTEX_CONTENDED) && now < FUTEX_WAITERS;
}

__noinline int examine_futex(__u32 user, __u32 op, __u32 value)
{
	struct scratch *scratch = scratch_of(user);
	struct task_struct *current = (struct task_struct *)bpf_get_current_task();

	if (!scratch)
		return 0;

	struct task_struct *task = scratch->task;
	__u64 address = scratch->arguments[0];
	bool shares_memory = BPF_CORE_READ(current, mm) == BPF_CORE_READ(task, mm);
	bool may_read = shares_memory && scratch->sleep.clues & CLUE_CHOSEN;

	scratch->sleep.address = address;
	if ((shares_memory && (__u64)BPF_CORE_READ(current, clear_child_tid) == address) ||
	    (!(op & FUTEX_PRIVATE_FLAG) && value && is_exit_word((__u64)task, address)))
		scratch->sleep.clues |= CLUE_JOIN;
	else if (futex_is_lock(address, op, value, may_read ? scratch->user_sp : 0) &&
		 !(may_read && has_counted_up(address, op, value)))
		scratch->sleep.clues |= CLUE_USER_LOCK;
	return 0;
}
