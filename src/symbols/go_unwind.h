/* One step up from a Go function, which may lead from a thread's system stack to its goroutine's. */
#pragma once

#include "symbols/walk.h"

struct go_frame {
	struct go_lookup place;
	int32_t size;
};

/* Moves the walk to the caller, or sets its ending and returns false. */
bool go_unwind(struct walk *walk, const struct go_frame *frame);
