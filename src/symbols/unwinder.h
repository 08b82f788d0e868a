/* Turns what the kernel copied into a stack of named frames. */
#pragma once

#include "symbols/address_spaces.h"

enum {
	MADE_NAME_SIZE = 96
};

/* Set `kernel` and `kernel_frame_limit`, and zero the rest. The struct is large. */
struct unwinder {
	const struct symbols *kernel;
	size_t kernel_frame_limit; /* The most frames that the kernel gives. */
	struct address_spaces spaces;
	struct stack_frame frames[STACK_DEPTH_LIMIT];
	/* These hold the names of frames with no symbol. */
	char made_names[STACK_DEPTH_LIMIT][MADE_NAME_SIZE];
	size_t depth;
};

/* `copy` is NULL if the user stack could not be had. Returns NULL when out of memory. */
struct stack *unwinder_run(struct unwinder *unwinder, const struct stack_record *record,
			   const struct stack_copy *copy);
