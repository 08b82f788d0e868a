/* The state of the analysis of waits, and what its parts share. waits.h is its interface. */
#pragma once

#include "analysis/activities.h"
#include "analysis/pools.h"
#include "analysis/queue_log.h"
#include "analysis/runtime_threads.h"
#include "analysis/served.h"
#include "analysis/shares.h"
#include "analysis/slow_calls.h"
#include "analysis/stack_log.h"
#include "analysis/wait_thread.h"
#include "profile/losses.h"

/* One wait, explained. For a wait for a CPU, the account is that of its largest cause. */
struct explanation {
	struct task *task;
	enum task_state state;
	uint64_t start;
	uint64_t end;
	uint64_t ns; /* Less than the whole time if the thread ran between timeouts. */
	bool unfinished;
	bool is_idle;
	uint16_t cpu;
	uint64_t address;
	uint32_t account;
	uint32_t culprit; /* The account that the largest part went to; 0 for none. */
	uint64_t culprit_ns;
	uint64_t breakdown[CAUSE_COUNT];
};

enum waits_view {
	VIEW_NONE,
	VIEW_CPU_WAITS,
	VIEW_SLEEPS
};

struct waits_options {
	uint64_t long_wait;
	enum grouping grouping;
	bool has_grouping;
	const char *section; /* Only the time inside sections that match this glob counts. Can be NULL. */

	enum waits_view view; /* Which single waits are listed. */
	uint64_t shortest_listed;
	size_t list_limit;
	bool lists_timers;
	bool skips_far_spans; /* Those far from the window are not kept, which is much faster. */
	bool follows_brief;   /* Sleeps that are too short for facts get culprits, though they seem idle. */
	bool sums_threads;    /* Each thread gets the sums of its long waits for a CPU. */

	/* A live capture bounds its cost: it sees only long spans, samples under overload, and forgets
	 * threads. */
	bool live;
	uint64_t shortest_sleep; /* With `live`: a shorter one counts only if it is a block, or on a lock. */
	bool forgets_threads;	 /* So does this, and then no pools are found and no examples are kept. */
	bool in_intervals;	 /* The window's start moves on, as intervals.h says. Stacks are ignored. */
	/* If set, it gets each long wait once that has ended, and nothing is summed. It needs `live`. */
	void (*on_wait)(void *context, const struct explanation *explanation);
	uint64_t shortest_told;
	/* If set, it gets all the time that the chosen threads' accounts get, their running too. */
	void (*on_bill)(void *context, uint32_t account, uint64_t start, uint64_t ns);
	void *context;
};

enum {
	MOST_DELAYED_EXITED = 8
};

struct waits {
	struct waits_options options;
	struct scope *scope;
	struct thread_table threads;
	RING(struct wait_thread *) exited; /* Lets a slice be named after its task has gone. */
	struct map exited_by_task;
	struct map counted; /* Holds a key for each pair of a thread and an account that has counted it. */
	struct accounts accounts;
	struct shares shares;
	span_store spans;
	struct queue_log *queues; /* By CPU. */
	size_t queue_capacity;
	struct activities activities;
	struct pools pools;
	struct served served;
	struct slow_calls slow_calls; /* It is empty unless a section is asked for. */
	struct map meanings;	      /* From a stack to what its known places say. */
	struct runtime_threads runtimes;
	struct map collections; /* From the pid of a JVM to when it was last seen collecting garbage. */
	struct losses losses;
	uint64_t budget[CAUSE_COUNT];
	bool has_seen_facts;
	bool names_syscalls; /* The trace numbers its system calls as this machine does. */

	struct stalls listed;	/* The longest single waits of the view. */
	struct stalls examples; /* The worst wait of each account. */
	struct stack_log stack_log;
	uint64_t long_sleeps; /* Those that the view of sleeps could list. */
	uint64_t unlisted_timers;
	uint64_t unknown_context; /* Long sleeps whose wakeup does not say if it came from an interrupt. */

	/* Only a live capture uses these. */
	struct ledger own_ledger; /* What a live analysis leaves out is not missing from the trace. */
	uint64_t steps;
	uint64_t spent_until; /* The work so far has used up its allowance until this time. */
	struct wait_thread *most_delayed_exited[MOST_DELAYED_EXITED];
};

/* Brings the thread's kind and choice up to date with its task. */
void engine_reclassify(struct waits *waits, struct wait_thread *thread);

static inline uint32_t engine_aliases(const struct waits *waits)
{
	return waits->scope->cgroups ? (uint32_t)waits->scope->model->aliases.last_serial : 0;
}

/* Returns NULL when out of memory. */
static inline struct wait_thread *engine_thread(struct waits *waits, struct task *task)
{
	struct wait_thread *thread = thread_table_get(&waits->threads, task);

	if (thread && UNLIKELY(!thread->kind || memcmp(&thread->comm, &task->comm, COMM_SIZE) != 0 ||
			       thread->cgroup != task->traits.cgroup || thread->pid != task->pid ||
			       thread->aliases != engine_aliases(waits)))
		engine_reclassify(waits, thread);
	return thread;
}

/* Returns NULL if the slice's task has been forgotten. */
struct wait_thread *engine_thread_of_slice(struct waits *waits, const struct sched_slice *slice);

/* Takes a thread whose task is about to be freed. */
void engine_retire(struct waits *waits, struct task *task);

/* Whether the thread's present state counts towards the budget and the findings. */
static inline bool engine_bills(const struct waits *waits, const struct wait_thread *thread)
{
	return thread->is_chosen && (!waits->options.section || thread->asked_sections);
}

/* Returns how much of [from, to) lies inside the window. */
static inline uint64_t engine_window_ns(const struct waits *waits, uint64_t from, uint64_t to)
{
	from = MAX(from, waits->scope->window.from);
	to = MIN(to, waits->scope->window.to);
	return to - MIN(from, to);
}

/* Adds one wait to an account. Returns whether it is that account's worst so far. */
bool engine_bill(struct waits *waits, struct wait_thread *thread, uint32_t account, uint64_t start,
		 uint64_t ns, uint64_t address);

struct waker engine_waker(struct waits *waits, struct task *task);
