/* The threads of the analysis of waits at one moment. Finishing the analysis moves and drops its own rows. */
#pragma once

#include "analysis/engine.h"

struct indexed_thread {
	struct identity who;
	uint64_t last_span;
	struct kept_span open; /* The span that has not ended yet. It is empty if there is none. */
};

/* A zeroed struct is empty. */
struct thread_index {
	struct indexed_thread *items; /* A waker's row is an index into these. */
	size_t count;
	struct map by_task;
};

void thread_index_make(struct thread_index *index, const struct waits *waits);

/* Returns NULL if the analysis has not met the thread. */
const struct indexed_thread *thread_index_find(const struct thread_index *index, int32_t tid,
					       uint16_t generation);

void thread_index_release(struct thread_index *index);
