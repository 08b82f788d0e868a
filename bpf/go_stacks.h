/*
 * Go runs its scheduler, its collector and C code on a thread's system stack, while the callers are on a
 * goroutine's. This finds both in the runtime's structures. A program is taken for Go only if those point at
 * each other. BPF and user space share this file, and each defines go_read_word() before including it.
 */
#pragma once

#include "stack_records.h"

/* These offsets in `g` and `m` hold from Go 1.18. */
#define GO_STACK_LOW 0
#define GO_STACK_HIGH 8
#define GO_THREAD 48
#define GO_SAVED_SP 56
#define GO_SAVED_PC 64
#define GO_SYSTEM_GOROUTINE 0
#define GO_CURRENT_GOROUTINE 192
#define GO_CURRENT_GOROUTINE_FROM_1_25 184

/* The runtime made a system stack of up to this size itself, and so knows exactly where it ends. */
#define GO_OWN_STACK_SIZE (32 << 10)

/* Go code has the running `g` in this word of pt_regs. A thread-local variable always has it. */
#define GO_REGISTER_WORD(is_x86) ((is_x86) ? 1 : 28)

struct go_stacks {
	__u64 top;	/* The end of the stack that the thread is on, or 0. */
	__u64 other_sp; /* Where the goroutine's stack was left, or 0 if the thread is on it. */
	__u64 other_pc;
	__u64 other_top;
};

static inline __u64 go_goroutine_of(void *context, __u64 thread, __u64 offset)
{
	__u64 goroutine = thread ? go_read_word(context, thread + offset) : 0;

	return goroutine && go_read_word(context, goroutine + GO_THREAD) == thread ? goroutine : 0;
}

/* `running` may be any number. Returns whether it is a `g`. */
static inline bool go_find_stacks(void *context, __u64 running, __u64 sp, struct go_stacks *out)
{
	__u64 thread = running ? go_read_word(context, running + GO_THREAD) : 0;
	__u64 system = go_goroutine_of(context, thread, GO_SYSTEM_GOROUTINE);

	if (!system)
		return false;

	__u64 low = go_read_word(context, system + GO_STACK_LOW);
	__u64 high = go_read_word(context, system + GO_STACK_HIGH);
	__u64 current = go_goroutine_of(context, thread, GO_CURRENT_GOROUTINE_FROM_1_25);

	if (low <= sp && sp < high && high - low <= GO_OWN_STACK_SIZE)
		out->top = high;
	if (!current)
		current = go_goroutine_of(context, thread, GO_CURRENT_GOROUTINE);
	if (!current)
		return true;
	low = go_read_word(context, current + GO_STACK_LOW);
	high = go_read_word(context, current + GO_STACK_HIGH);
	if (low <= sp && sp < high) {
		out->top = high;
		return true;
	}

	__u64 saved = go_read_word(context, current + GO_SAVED_SP);

	/* A call into the vDSO changes stacks without saying so. */
	if (running == current)
		saved = high - low > GO_OWN_STACK_SIZE ? high - GO_OWN_STACK_SIZE : low;
	if ((running == current || running == system) && low <= saved && saved < high) {
		out->other_sp = saved;
		out->other_pc = go_read_word(context, current + GO_SAVED_PC);
		out->other_top = high;
	}
	return true;
}
