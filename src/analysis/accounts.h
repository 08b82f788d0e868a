/*
 * Time is billed to accounts. An account is one kind of thread doing one thing, such as "postgres, waiting
 * for the disk in fdatasync of this file". A finding is a sum of accounts, and so is each of its culprits.
 */
#pragma once

#include "analysis/cause.h"
#include "profile/profile.h"
#include "profile/scope.h"

enum {
	RUN_BUCKETS = 48,
	FAVOURED_PROCESSES = 2
};

/* Zero stands for any. The cgroup is an id in the accounts' own pool. */
struct kind_key {
	struct comm comm;
	uint32_t cgroup;
	int32_t pid;
	int32_t tid;
	uint32_t is_group; /* The kind sums others, and has no threads of its own. */
};

/* Threads that share a name and a cgroup. The first few threads, and then the first few processes, each get a
 * kind of their own. */
struct thread_kind {
	struct kind_key key;
	uint32_t id;
	struct identity first; /* The first thread of the kind. */
	uint32_t threads;
	uint32_t told_apart; /* In the group of a name and a cgroup: how many kinds of their own it has given
				out. */
	bool has_one_parent;
	uint32_t occupants; /* How many of the threads held a CPU that another waited for. */
	int32_t first_occupant;
	uint32_t plain[CAUSE_COUNT]; /* Caches the accounts that have only a cause. */
	uint64_t loop_polls;	     /* Long sleeps in an event loop's poll call. */
	bool serves; /* Its threads wait for requests, so that a long run delays the next one. */
	uint64_t running_ns;
	uint64_t uncovered_ns;	    /* The chosen threads' time in no known state. */
	uint32_t runs[RUN_BUCKETS]; /* How many unbroken runs had each number of bits in their length. */
	struct map samples;	    /* From a stack on CPU to how often it was sampled. */
	/* These belong to holder_samples.c. The second leads from where others waited to a map of sums. */
	uint64_t last_sample;
	struct map lock_samples;
};

/* Whether a wait is idleness, as far as its own facts tell. */
enum verdict {
	VERDICT_NEVER_IDLE,
	VERDICT_IDLE,
	VERDICT_GUESSED_IDLE,	  /* Stacks or facts would tell. */
	VERDICT_IDLE_IF_WAKER,	  /* It is idle unless those that it waited for were busy. */
	VERDICT_IDLE_UNLESS_LOOP, /* The thread has been in an event loop, and slept outside its poll call. */
};

/* These share a word with the sleep_flag values. */
enum account_flag {
	ACCOUNT_TIMED_OUT = 1 << 7, /* Nobody signalled the condition. */
	ACCOUNT_BRIEF = 1 << 8,	    /* The sleeps were too short to have facts. */
	ACCOUNT_GUESSED =
		1 << 9, /* The cause comes from a known pattern, and not from the kernel or a stack. */
	ACCOUNT_IN_SECTION = 1 << 10,
	ACCOUNT_ON_CPU = 1 << 11, /* The thread held a CPU meanwhile. */
	ACCOUNT_ASLEEP = 1 << 12, /* These two tell sleeps apart when their cause says little. */
	ACCOUNT_BLOCKED = 1 << 14,
	ACCOUNT_RETRIED = 1 << 15, /* The waits timed out quickly, and began again. */
	ACCOUNT_POOL = 1 << 13,	   /* The time is that in which all threads of a pool were busy. */
};

/* Texts are ids in the accounts' own pool, since a capture removes strings from the model's. */
struct account_key {
	const struct profile_stack *stack;
	uint32_t kind;	 /* 0 in an account for a CPU's time, which any waiter can be billed. */
	uint32_t behind; /* The kind that held the CPU, or 0. */
	uint32_t object;
	uint32_t device;
	uint32_t call; /* The system call's name. */
	uint16_t flags;
	int16_t prio; /* The priority of `behind`. */
	uint16_t cause;
	uint16_t verdict;
	uint32_t run_bucket; /* Keeps runs of different lengths apart until the usual length is known. */
};

struct worst_wait {
	uint64_t start;
	uint64_t ns;
	uint64_t address;
	struct identity who;
	uint64_t elapsed; /* For a run: its length with the waits for a CPU in it. Otherwise 0. */
};

struct account {
	struct account_key key;
	/* These sum the chosen threads' own waits. */
	uint64_t ns;
	uint64_t count;
	uint32_t threads;
	bool has_several_addresses; /* An address is a futex, a pipe's inode or a CPU. */
	bool is_estimate;
	bool is_parking;  /* Its stack has turned out to be where a pool waits for work. */
	bool is_idle;	  /* Is set in a finding's own account, once the findings are made. */
	uint32_t finding; /* By then, that account of the finding that this one is a part of. */
	struct worst_wait worst;
	struct map culprits;   /* From an account to the time that went to it. */
	struct map served;     /* From a kind to the bytes that the disk served for it meanwhile. */
	uint64_t served_until; /* How many services there had been at its latest wait. */
	uint64_t needed_ns;    /* How long waits that are never idle led to this account. */
	size_t share_index;    /* Is used while shares are added up. */
};

/* Start with only the first four set. Ids begin at 1. */
struct accounts {
	struct model *model;
	struct ledger *ledger;
	enum grouping grouping;
	bool has_grouping;
	size_t culprit_limit; /* 0 for the usual. */
	struct string_pool strings;
	struct thread_kind **kinds;
	size_t kind_count;
	size_t kind_capacity;
	struct map kind_ids;
	struct account **items;
	size_t count;
	size_t capacity;
	struct map ids;
	int32_t favoured[FAVOURED_PROCESSES];
	size_t favoured_count;
	size_t culprit_count; /* Over all accounts. */
};

/* Adds the kind and the account that stand for nobody, and for all that there was no memory for. */
bool accounts_init(struct accounts *accounts);

static inline struct thread_kind *kind_at(const struct accounts *accounts, uint32_t id)
{
	return accounts->kinds[id];
}

static inline struct account *account_at(const struct accounts *accounts, uint32_t id)
{
	return accounts->items[id];
}

/* The threads of the first few processes that were asked about are told apart, whatever namesakes they have.
 */
void accounts_favour(struct accounts *accounts, int32_t pid);

/* Returns the thread's kind, and counts the thread in it. */
struct thread_kind *accounts_enter_thread(struct accounts *accounts, const struct identity *who);

/* Returns the id of the group that a kind belongs to. Without a grouping, that is its name and cgroup. */
uint32_t accounts_group(struct accounts *accounts, uint32_t kind, const enum grouping *grouping);

uint32_t accounts_get(struct accounts *accounts, struct account_key key);

static inline uint32_t accounts_plain(struct accounts *accounts, struct thread_kind *kind, enum cause cause)
{
	if (UNLIKELY(!kind->plain[cause]))
		kind->plain[cause] = accounts_get(
			accounts, (struct account_key){ .kind = kind->id, .cause = (uint16_t)cause });
	return kind->plain[cause];
}

/* Returns 0 for NULL. */
uint32_t accounts_intern(struct accounts *accounts, const char *text);

static inline const char *accounts_text(const struct accounts *accounts, uint32_t id)
{
	return string_pool_get(&accounts->strings, id);
}

/* Adds a key to a map of sums. What does not fit the limit is counted. */
void accounts_add_key(struct accounts *accounts, struct map *sums, uint64_t key, uint64_t amount);

/* Adds to a map of sums, such as an account's culprits. The map holds the sums in place of pointers. */
static inline void accounts_add_to(struct accounts *accounts, struct map *sums, uint64_t key, uint64_t amount)
{
	struct map_slot *slot = sums->count ? map_probe(sums, key) : NULL;

	if (slot && slot->value)
		slot->value = (void *)((uintptr_t)slot->value + amount);
	else if (amount)
		accounts_add_key(accounts, sums, key, amount);
}

struct map_sum {
	uint64_t key;
	uint64_t amount;
};

/* Sets *sum to the next of a map of sums, in the order of their addition. False after the last. */
static inline bool accounts_next_sum(const struct map *sums, size_t *cursor, struct map_sum *sum)
{
	const struct map_slot *slot = map_next_slot(sums, cursor);

	if (slot)
		*sum = (struct map_sum){ slot->key, (uintptr_t)slot->value };
	return slot;
}

#define FOR_EACH_SUM(sums, sum) for (size_t cursor_ = 0; accounts_next_sum(sums, &cursor_, &(sum));)

void accounts_release(struct accounts *accounts);
