/* Marks the threads that contend for a sleeping lock of the kernel, since their stacks do not show the lock.
 */
#pragma once

#include "sleeps.h"

#define CONTENTION_SPINS 1

static __always_inline __u64 lock_mark(__u64 lock, int tid)
{
	return lock << STAMP_TID_BITS | (__u32)tid;
}

/* The verifier forbids arithmetic on an argument that is a pointer, but not on a copy of its bytes. */
static __always_inline __u64 first_argument(const __u64 *arguments)
{
	return read_u64((__u64)arguments);
}

/* This handler is attached before the next, so that no mark is left behind. A spinlock's end matches no mark.
 */
SEC("tp_btf/contention_end")
int detail_lock_end(__u64 *arguments)
{
	int tid = (int)current_tid();
	__u64 *slot = kernel_lock_slot(tid);

	if ((*slot & STAMP_TID_MASK) == (__u32)tid && *slot == lock_mark(first_argument(arguments), tid))
		*slot = 0;
	return 0;
}

SEC("tp_btf/contention_begin")
int detail_lock_begin(__u64 *arguments)
{
	int tid = (int)current_tid();

	if (!(arguments[1] & CONTENTION_SPINS))
		*kernel_lock_slot(tid) = lock_mark(first_argument(arguments), tid);
	return 0;
}
