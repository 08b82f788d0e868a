/* Finds pools, which are sibling threads of one name that park on one condition, and when all were busy. */
#pragma once

#include "analysis/wait_thread.h"

/* A time in which no thread of a pool was parked. */
struct full_time {
	uint64_t start;
	uint64_t end;
};

struct pool {
	uint64_t key;
	struct identity first;
	uint32_t kind;
	uint32_t first_account; /* Where its first member parked, before a second showed it to be a pool. */
	uint32_t members;
	uint32_t gone; /* How many of the members have exited. */
	bool is_chosen;
	bool is_lock;	 /* A thread has waited there in retries, so it is no place to park. */
	bool has_rested; /* A thread has stayed there for longer than it takes to get a lock. */
	uint64_t parked_until;
	struct full_time *full; /* In the order of time. */
	size_t full_count;
	size_t full_capacity;
};

/* Start with only model set. */
struct pools {
	struct model *model;
	struct map by_condition;
	struct map members; /* Holds a key for each pair of a pool and one of its threads. */
};

/* Takes a sleep on a condition. Sets the thread's pool once a sibling has parked there too. */
void pools_note_parking(struct pools *pools, struct wait_thread *thread, const struct sleep *sleep);

/* Whether the sleep is on the condition of the thread's pool. Its other waits are part of its work. */
bool pools_is_parked(const struct wait_thread *thread, const struct sleep *sleep);

/* Takes the account of the sleep that pools_note_parking() has just had. */
void pools_note_account(struct pools *pools, const struct wait_thread *thread, const struct sleep *sleep,
			uint32_t account);

/* Bills the times in which a pool was full, up to the end of the window. */
void pools_bill(struct pools *pools, struct accounts *accounts, struct window window);

void pools_release(struct pools *pools);
