/* Reads the user stack of a thread that is still asleep at the end, which BPF cannot copy. */
#pragma once

#include "symbols/timed_call.h"
#include "symbols/unwind.h"

struct sleeper_stack {
	struct timed_call call;
	struct stack_record record;
	struct stack_copy copy;
	struct stack_copy other;
};

/* Returns NULL if the thread has no user stack, or its process does not answer. The caller frees the result.
 */
struct sleeper_stack *sleeper_stack_read(struct timed_calls *calls, const struct stack_record *record);
