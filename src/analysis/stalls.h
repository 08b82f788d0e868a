/* The longest waits or sleeps of a trace, each with its explanation. */
#pragma once

#include "analysis/blame.h"
#include "event/stack.h"

enum {
	CHAIN_LIMIT = 16
};

/* A thread in a chain of wakers. Times cover the part of the stall in which the chain waited for it. */
struct link {
	struct identity who;
	int16_t prio;
	uint16_t cpu;
	uint64_t ns[STATE_COUNT]; /* Without the sleep that leads to the next link. */
	bool on_same_lock;
};

static inline uint64_t link_own_ns(const struct link *link)
{
	uint64_t ns = 0;

	for (size_t state = 0; state < STATE_COUNT; state++)
		ns += link->ns[state];
	return ns;
}

enum pattern {
	PATTERN_NONE,
	PATTERN_PRIORITY_INVERSION,
	PATTERN_LOCK_CONVOY
};

struct chain {
	struct link links[CHAIN_LIMIT]; /* Nearest first. */
	uint32_t length;
	uint32_t late;	     /* The link that took the longest itself. */
	uint64_t late_until; /* When that link woke the next. */
	uint32_t convoy;     /* Threads that queued on the sleeper's lock, the sleeper included. */
	enum pattern pattern;
	bool is_cut;	       /* It goes on past CHAIN_LIMIT. */
	bool lacks_states;     /* Some that it needed were no longer kept. */
	enum cause late_cause; /* Of that link's waits for a CPU. */
};

struct stall {
	struct identity who;
	int16_t prio;
	uint16_t cpu;
	uint64_t start;
	uint64_t duration;
	bool preempted;
	bool unfinished;
	char section[64]; /* The innermost that it fell in; can be empty. */
	uint64_t breakdown[CAUSE_COUNT];
	struct activity_sums activities; /* Of the CPU in a wait; of the thread in a sleep. */
	const struct profile_stack
		*stacks[STACK_KIND_COUNT];	 /* The holder's, its own and the waker's; or NULL. */
	const struct profile_stack *late_offcpu; /* Where the late thread slept; or NULL. */
	bool stacks_sought;
	bool lacks_stacks; /* Those of its start were no longer kept by then. */
	uint32_t cpu_khz;
	uint16_t idle_cpu; /* One that was idle for idle_ns, but that affinity forbade. */
	uint64_t idle_ns;
	struct chain *chain; /* Of a sleep that a thread ended. */
	struct cpu_occupant
		*occupants; /* Largest first. For a sleep, those that kept the late thread waiting. */
	size_t occupant_count;
};

/* Start with only limit set. Until it is sorted, it is a heap with the shortest on top. */
struct stalls {
	size_t limit;
	struct stall *items;
	size_t count;
	size_t capacity;
};

static inline bool stalls_want(const struct stalls *stalls, uint64_t duration)
{
	return stalls->count < stalls->limit || (stalls->count && duration > stalls->items[0].duration);
}

void stall_note_section(struct stall *stall, const struct task *task);

/* Keeps a copy, of the chain and the holders too, if it is wanted. False when out of memory. */
bool stalls_offer(struct stalls *stalls, const struct stall *stall);

/* Enters the stalls whose explanation a limit has cut short. */
void stalls_count_left_out(const struct stalls *stalls, struct ledger *ledger);

/* Longest first. */
void stalls_sort(struct stalls *stalls);

void stalls_release(struct stalls *stalls);
