/*
 * A handler on an alternate signal stack has its callers on the stack that was interrupted. BPF and user
 * space share this file, and each defines go_read_word() before including it.
 */
#pragma once

#include "stack_records.h"

/* On x86-64 the kernel puts the vector registers at the top, and below them a frame that points at them. */
#define SIGNAL_VECTORS_ALIGNMENT 64ULL
#define SIGNAL_SMALLEST_VECTORS 512
#define SIGNAL_LARGEST_VECTORS (12 << 10)
#define SIGNAL_POINTER_BELOW 224
#define SIGNAL_SP_BELOW 288

/* Returns the stack pointer that the outermost signal interrupted, or 0. */
static inline __u64 signal_interrupted_sp(void *context, __u64 top)
{
	__u64 first = (top - SIGNAL_SMALLEST_VECTORS) & ~(SIGNAL_VECTORS_ALIGNMENT - 1);

	for (__u64 below = 0; below < SIGNAL_LARGEST_VECTORS; below += SIGNAL_VECTORS_ALIGNMENT)
		if (go_read_word(context, first - below - SIGNAL_POINTER_BELOW) == first - below)
			return go_read_word(context, first - below - SIGNAL_SP_BELOW);
	return 0;
}
