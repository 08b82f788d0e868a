/* A language runtime names the frames that native code's tables cannot. Each has a row in runtime_rows.inc.
 */
#pragma once

#include "symbols/walk.h"

enum runtime_step {
	STEP_DECLINED, /* The next runtime gets the frame, and in the end the native unwinder. */
	STEP_TO_CALLER,
	STEP_ENDED /* The walk's ending says how. */
};

static inline enum runtime_step runtime_stepped(bool has_caller)
{
	return has_caller ? STEP_TO_CALLER : STEP_ENDED;
}

/* `state` is the runtime's own for this process. It starts as NULL, and an exec or the exit frees it. */
struct runtime {
	/* Sees each frame, innermost first. It can add frames and still decline. */
	enum runtime_step (*step)(struct walk *walk, struct runtime_state **state);
	/* Is called when the walk has ended, if there is a state. It can be NULL. */
	void (*finish)(struct walk *walk, struct runtime_state *state);
};

#define RUNTIME(name) extern const struct runtime name##_runtime;
#include "symbols/runtime_rows.inc"
#undef RUNTIME
