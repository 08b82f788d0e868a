/* The threads that a finding or a culprit is about, and how they are named. */
#pragma once

#include "analysis/accounts.h"
#include "analysis/labels.h"

/* A zeroed struct is nobody. */
struct party {
	const struct thread_kind *group;
	uint32_t kinds;
	bool has_more; /* `threads` is only a lower bound. */
	uint32_t threads;
	int32_t tid;	    /* 0 unless it is one thread. */
	int32_t pid;	    /* 0 unless it is one process. */
	int32_t parent_pid; /* 0 unless all have the same parent. */
};

/* Adds `threads` of a kind, of which `tid` is one. Each kind can be added once. */
void party_add(struct party *party, const struct thread_kind *kind, uint32_t threads, int32_t tid);

/* Returns the party of one account: those who held the CPU if `behind`, and otherwise its own threads. */
struct party party_of_account(const struct accounts *accounts, const struct account_key *key, bool behind);

/* Returns NULL if the party is grouped by cgroup alone, or is nobody. */
const char *party_comm(const struct party *party);

/* Returns a text such as "redis-server 614", "java (3 threads of 500)" or "postgres (16 tasks)". */
struct label party_label(const struct accounts *accounts, const struct party *party);

/* Likewise for those who held a CPU, with their priority and how they are related to the waiter. */
struct label party_label_occupant(const struct accounts *accounts, const struct party *party, int prio,
				  const struct identity *waiter);
