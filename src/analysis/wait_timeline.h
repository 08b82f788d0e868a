/* A copy of what the analysis of waits knows about one wait: its threads' spans, and their CPUs' slices. */
#pragma once

#include "analysis/thread_index.h"

enum {
	TIMELINE_THREADS = 8,
	TIMELINE_CPUS = 4,
	TIMELINE_NO_LANE = -1
};

struct timeline_span {
	uint64_t start;
	uint64_t end;
	uint64_t running_ns; /* On a CPU's lane, the time in which that was not idle. */
	uint32_t count; /* If more than 1, it stands for that many short spans, and only times are set. */
	/* On a thread's lane, these four are set. A state of STATE_DEAD is the time before its birth. */
	uint32_t account; /* 0 if the cause is not known. */
	uint16_t cpu;
	uint8_t state;
	int8_t waker; /* The lane of the thread that the time went to. */
	/* On a CPU's lane, these two are. */
	int32_t tid;
	struct comm comm;
};

struct timeline_lane {
	bool is_cpu;
	uint16_t cpu;
	struct identity who;
	uint64_t kept_from;	     /* The analysis had already dropped what came before this time. */
	struct timeline_span *spans; /* The latest comes first. */
	size_t count;
	size_t capacity;
};

struct wait_timeline {
	struct window wait;
	struct window whole; /* The wait, and a margin around it. */
	/* The waiter comes first, then those that it waited for, and then the CPUs. */
	struct timeline_lane lanes[TIMELINE_THREADS + TIMELINE_CPUS];
	size_t lane_count;
	size_t hidden_threads;
	size_t hidden_cpus;
};

/* Copies an account's worst wait. Returns NULL if that is no longer kept, or when out of memory. */
struct wait_timeline *wait_timeline_of_worst(const struct waits *waits, const struct thread_index *index,
					     uint32_t account);

/* Accepts NULL. */
void wait_timeline_free(struct wait_timeline *timeline);
