/* What stacks show of a thread's part in a language runtime: one of Go's threads, or libuv's event loop. */
#pragma once

#include "analysis/wait_thread.h"

/* These sum the samples of the chosen threads that belong to Go programs. */
struct go_time {
	bool is_seen; /* Any kind of stack has shown such a thread. */
	uint64_t cpu_ns;
	uint64_t gc_ns;
	uint64_t assist_ns; /* The part of gc_ns for which a goroutine had to help, in place of its own work.
			     */
};

/* A zeroed struct is empty. */
struct runtime_threads {
	struct map roles; /* From a stack to what its frames show. */
	struct go_time go;
};

/* `ns` is how much of a CPU sample counts, and 0 for other stacks. */
void runtime_threads_note(struct runtime_threads *runtimes, struct wait_thread *thread,
			  const struct profile *profile, const struct profile_stack *stack, uint64_t ns);

void runtime_threads_release(struct runtime_threads *runtimes);
