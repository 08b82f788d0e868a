/* Turns what the kernel copied into a stack of named frames. */
#pragma once

#include "symbols/walk.h"

/* Set `kernel` and `kernel_frame_limit`, and zero the rest. The struct is large. */
struct unwinder {
	const struct symbols *kernel;
	size_t kernel_frame_limit; /* The most frames that the kernel gives. */
	struct address_spaces spaces;
	struct frame_list list;
};

/* `copy` is NULL if the user stack could not be had. Returns NULL when out of memory. */
struct stack *unwinder_run(struct unwinder *unwinder, const struct stack_record *record,
			   const struct stack_copy *copy);
