/* Groups the accounts of a finished analysis into findings, judges which are idle, and ranks them. */
#pragma once

#include "analysis/engine.h"
#include "analysis/party.h"

/* The one thread that had the most time in a sum. A zeroed struct says that none is told apart. */
struct main_thread {
	int32_t tid;
	uint64_t ns;
};

/* Where some of a finding's time finally went. */
struct culprit_sum {
	struct account_key key;
	struct party who;    /* Nobody, if the time went to a CPU's interrupts or to the hypervisor. */
	struct party behind; /* Those who kept `who` from a CPU. */
	bool held_cpu;	     /* `who` held the CPU that the finding's threads waited for. */
	int16_t prio;	     /* The priority of those who held a CPU. */
	uint64_t ns;
	struct main_thread main;
	uint64_t bytes; /* If not 0, the disk served that much for `who`, and `ns` is in proportion. */
	const struct thread_kind *sampled; /* If `who` ran, the kind whose samples stand for it; else NULL. */
	const struct map
		*lock_samples; /* For a lock, those of the samples that fell in the waits, or NULL. */
};

/* A zeroed struct is empty. */
struct culprit_sums {
	struct culprit_sum *items; /* The largest comes first. */
	size_t count;
	size_t capacity;
};

/* Sets a finding, and all waits like it, against the time before the window. */
struct comparison {
	uint64_t ns;
	uint64_t usual_ns; /* What they took before, in as much time as the window has. */
	uint64_t usual_worst_ns;
	uint64_t excess_ns; /* 0 unless the finding is unusual. */
};

struct finding {
	struct account_key key;
	struct party who;
	struct main_thread main;
	uint64_t ns;
	uint64_t count;
	struct worst_wait worst;
	uint32_t worst_account;
	uint32_t pool_size; /* Is set if the time is that in which all threads of a pool were busy. */
	bool has_several_addresses;
	bool is_estimate;
	bool lacks_short_waits;
	bool is_parking;
	bool is_idle;
	bool is_needed;		     /* It would be idle, but waits that are not idle lead to it. */
	bool is_stall;		     /* Its worst wait is far beyond what is usual for its threads. */
	const struct stall *example; /* The worst wait in detail; can be NULL. */
	struct culprit_sums culprits;
	struct comparison comparison; /* Is set if the report has a baseline. */
	uint64_t weight;	      /* It is ranked by this, which is mostly its time. */
	uint64_t needed_ns;
	uint64_t busy_ns; /* The part that went to work, or to waits that are not idle. */
	uint64_t loop_polls;
	struct map culprit_places; /* Is used while the culprits are merged. */
};

/* A zeroed struct is empty. */
struct findings {
	struct finding **items; /* By their time, with the idle ones last. */
	size_t count;
	size_t capacity;
	size_t busy_count; /* The first so many are not idle. */
	struct party everyone;
	uint64_t idle_ns[CAUSE_COUNT]; /* The part of the budget that is idleness. */
	uint64_t guessed_idle_ns;      /* The part of that which stacks or facts might show to be more. */
	uint64_t minor_ns; /* Waits that are not idle, but too short and too few to be findings. */
	/* If set, it sees every finding, even those too small to be kept. */
	void (*on_judged)(void *context, const struct finding *finding);
	void *context;
};

/* `duration` is that of the window. */
void findings_make(struct findings *findings, struct waits *waits, uint64_t duration);

/* Returns the group of threads whose finding an account goes to. */
uint32_t findings_group_of(struct waits *waits, const struct account_key *key);

/* Sums a thread's occupants by name alone. */
void findings_sum_occupants(struct waits *waits, const struct map *occupants, struct culprit_sums *out);

/* Whether it is a main thread's plain sleep, which only a stack can tell from a back-off. */
bool findings_may_be_back_off(const struct finding *finding);

/* Whether the findings that were made last have judged an account's waits to be idle. */
static inline bool findings_is_idle(const struct accounts *accounts, const struct account *account)
{
	return account->finding && account_at(accounts, account->finding)->is_idle;
}

void findings_release(struct findings *findings);
