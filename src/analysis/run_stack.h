/* Finds where a long run was, when its samples differ in their innermost frames. */
#pragma once

#include "analysis/stack_log.h"

/* Returns a stack of the callers that most of the thread's samples since `start` share, or NULL. */
const struct profile_stack *run_stack_find(struct stack_log *log, int32_t tid, uint64_t start);
