/* The longest waits or sleeps of a trace, each with its explanation. */
#pragma once

#include "analysis/activity_sums.h"
#include "analysis/cause.h"
#include "profile/profile.h"
#include "profile/scope.h"

enum {
	CHAIN_LIMIT = 16
};

/* A thread that ran on the CPU during the wait. */
struct cpu_occupant {
	struct identity who;
	int16_t prio; /* The most favoured that it had. */
	uint64_t ns;
};

/* A thread in a chain of wakers. Its times cover the part of the stall in which the chain waited for it. */
struct link {
	struct identity who;
	int16_t prio;
	uint16_t cpu;
	uint64_t ns[STATE_COUNT]; /* Leaves out the sleep that leads to the next link. */
	bool on_same_lock;	  /* That sleep was on the same lock as the stall. */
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
	struct link links[CHAIN_LIMIT]; /* The sleeper's own waker comes first. */
	uint32_t length;
	uint32_t late;	     /* The link that took the longest itself. */
	uint64_t late_until; /* When that link woke the thread that waited for it. */
	uint32_t convoy;     /* Threads that queued on the sleeper's lock, the sleeper included. */
	enum pattern pattern;
	bool is_cut;	       /* The chain goes on past CHAIN_LIMIT. */
	enum cause late_cause; /* The main cause of the late link's waits for a CPU. */
};

struct stall {
	struct identity who;
	int16_t prio;
	uint16_t cpu;
	uint64_t start;
	uint64_t duration;
	bool preempted;
	bool unfinished;
	bool is_sleep;
	bool is_urgent; /* It outweighs any stall that is not. */
	uint32_t account;
	char section[64]; /* The innermost section that the stall fell in; can be empty. */
	uint64_t breakdown[CAUSE_COUNT];
	struct activity_sums activities; /* The CPU's for a wait, and the thread's for a sleep. */

	/* These are the stacks of the occupant, the thread itself and its waker. Any can be NULL. */
	const struct profile_stack *stacks[STACK_KIND_COUNT];
	const struct profile_stack *late_offcpu; /* Where the late thread slept; can be NULL. */
	bool stacks_sought;			 /* The stack log has been searched for this stall. */
	bool lacks_stacks; /* By then, the log had lost the stacks from the stall's start. */

	uint32_t cpu_khz;
	uint16_t idle_cpu; /* A CPU outside the thread's affinity that was idle for idle_ns. */
	uint64_t idle_ns;
	uint32_t affinity;   /* In the model's string pool. */
	struct chain *chain; /* Is set for a sleep that a thread ended. */

	/* The largest comes first. For a sleep, these kept the late thread waiting. */
	struct cpu_occupant *occupants;
	size_t occupant_count;
	size_t occupant_capacity;
};

/* Start with only limit set. Until it is sorted, it is a heap with the lightest on top. */
struct stalls {
	size_t limit;
	struct stall *items;
	size_t count;
	size_t capacity;
};

static inline uint64_t stall_weight(const struct stall *stall)
{
	return stall->duration | (uint64_t)stall->is_urgent << 63;
}

static inline bool stalls_want(const struct stalls *stalls, uint64_t weight)
{
	return stalls->count < stalls->limit || (stalls->count && weight > stall_weight(stalls->items));
}

/* `name` can be NULL. */
void stall_note_section(struct stall *stall, const char *name);

/* Takes over the stall's chain and occupants. Returns false when out of memory. */
bool stalls_offer(struct stalls *stalls, struct stall *stall);

/* Enters in the ledger the stalls whose explanation a limit has cut short. */
void stalls_count_left_out(const struct stalls *stalls, struct ledger *ledger);

/* Puts the longest first, and sorts each one's activities. No stall can be offered afterwards. */
void stalls_sort(struct stalls *stalls);

void stalls_release(struct stalls *stalls);
