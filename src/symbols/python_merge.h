/* Puts a thread's Python frames in the place of the native frames that ran them. */
#pragma once

#include "symbols/python_stack.h"

#define GIL_FRAME "[GIL]"

enum native_role {
	NATIVE_FOREIGN, /* It is not in the interpreter's file. */
	NATIVE_UNNAMED,
	NATIVE_CALLS, /* It is known by name to pass a call on. */
	NATIVE_NAMED,
	NATIVE_EVALUATES /* It is known by name to run Python frames. */
};

/* One step of the native walk. It can have added several frames to the list. */
struct native_step {
	uint64_t sp;
	uint32_t first_frame;
	enum native_role role;
};

struct native_steps {
	struct native_step *items; /* Innermost first. */
	size_t count;
	size_t capacity;
	uint64_t evaluation_size; /* How much stack the function that runs Python frames takes; 0 if unknown.
				   */
};

/* Rewrites the walk's list, once the walk has ended. Returns whether every Python frame got in, with a name.
 */
bool python_merge(struct walk *walk, const struct python_stack *stack, struct native_steps *steps);
