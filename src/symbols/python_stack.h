/* The frames of one CPython thread, as the walker sent them. */
#pragma once

#include "python_records.h"
#include "symbols/walk.h"

#define PYTHON_FILE "[python]"

/* A zeroed struct is empty. */
struct python_stack {
	uint64_t time;
	struct python_ending ending; /* It is zeroed until it has come. */
	uint8_t *records;
	size_t size;
	size_t capacity;
	size_t frame_count;
};

/* Takes a frame or an ending. One from another time starts the stack anew. False when out of memory. */
bool python_stack_take(struct python_stack *stack, const void *record, size_t size);

/* Walks a thread that is still asleep, from user space. Keep *hint for the process's next thread; it starts
 * as 0. */
void python_stack_read(struct python_stack *stack, struct walk *walk, const struct python_process *process,
		       uint64_t *hint);

/* Returns the frame after `frame`, or the innermost for NULL. Returns NULL after the last. */
const struct python_frame *python_stack_next(const struct python_stack *stack,
					     const struct python_frame *frame);

/* Adds the frame to the walk's list. Returns false if it has no name. */
bool python_stack_add_frame(const struct python_stack *stack, const struct python_frame *frame,
			    struct walk *walk);

void python_stack_release(struct python_stack *stack);
