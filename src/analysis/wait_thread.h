/* What the analysis of waits keeps for each thread. */
#pragma once

#include "analysis/accounts.h"
#include "analysis/activity_sums.h"
#include "analysis/span_store.h"
#include "analysis/thread_table.h"
#include "analysis/wait_path.h"
#include "base/clock.h"

/* A switch and a wakeup take no longer than this. */
#define INSTANT (100 * NS_PER_US)

/* One sleep, or several that timed out and began again at once. */
struct sleep {
	uint64_t start;
	uint64_t end;
	uint64_t ns;	    /* The time asleep, without the moments between timeouts. */
	uint64_t window_ns; /* The part of that inside the window. */
	uint64_t queued_ns; /* How long the thread has waited for a CPU since `end`. */
	uint64_t late_ns;   /* How late the timer was that ended it. That time follows `end`. */
	uint64_t longest_slice;
	uint64_t first_span;
	uint32_t slices;
	uint32_t retries; /* After this many of its timeouts, the thread only asked again. */
	uint32_t lock;
	uint32_t roused; /* One more than the row of a thread that slept meanwhile, and that it has since
			    woken. */
	struct sleep_facts facts; /* Its texts are ids in the accounts' pool. */
	struct waker waker;
	const struct profile_stack *stack;
	uint32_t variable;    /* It holds the futex. The id is in the accounts' pool. */
	uint32_t traced_call; /* The system call or work that tracepoints show, in the model's pool. */
	uint16_t context;
	uint16_t cpu;
	uint8_t traced_kind;
	uint8_t state;
	bool has_facts;
	bool was_woken;
	bool by_idle_task;
	bool by_twin;	     /* The waker has the same name, and is in another process. */
	bool owes_answer;    /* The client whose request woke the thread was waiting meanwhile. */
	bool woke_another;   /* The thread has done so since `end`. */
	bool has_answered;   /* That was a thread of another program. */
	bool is_handed_over; /* It timed out, and `waker` then gave way to it. */
	bool is_retried;     /* It is taken for a wait for a lock. */
	bool has_roused;     /* `roused` has been set for some slice. */
	bool io_wait;
	bool unfinished;
	bool is_chosen;
	uint32_t section; /* The innermost one's name, in the accounts' pool. */
};

/* A condition on which a thread has waited in retries. */
struct guessed_lock {
	uint64_t condition;
	uint32_t holder;   /* The row of the thread that last ended such a wait. */
	uint32_t evidence; /* It grows with each such wait. */
};

/* A thread's long waits for a CPU, in sum. */
struct cpu_wait_sums {
	uint64_t breakdown[CAUSE_COUNT];
	struct map occupants; /* From an account for a CPU's time to how long that kept the thread waiting. */
	struct activity_sums activities;
	uint64_t forbidden_idle_ns; /* For so long a CPU outside the thread's affinity was idle. */
};

enum {
	RECENT_ACCOUNTS = 8
};

struct wait_thread {
	struct thread_row row;
	/* Under overload a live capture touches only these. */
	uint64_t long_waits;
	uint64_t long_wait_ns;
	uint64_t worst_wait;
	uint64_t unexplained_ns; /* The waiting that a live capture has skipped since its last sample. */
	bool is_estimate;	 /* The sums come from samples. */

	/* These follow the task's name, cgroup and process. */
	bool is_in_scope;
	bool is_chosen; /* It is in the scope, and is not one of our own threads that nobody asked for. */
	uint16_t last_cpu;
	struct thread_kind *kind;
	uint32_t occupying; /* Caches the account of the latest slice that it held, and the priority in that.
			     */
	int16_t occupying_prio;
	struct comm comm;
	uint32_t cgroup;
	uint32_t aliases; /* A pod can get its name after its threads have begun, and so come into the scope.
			   */
	int32_t pid;

	uint64_t covered_until; /* The budget has all of the thread's time up to then. */
	uint64_t born;		/* 0 if before the trace. */
	uint64_t run_start;	/* When its present unbroken run began; 0 if it is in none. */
	uint64_t run_end;	/* When it last left a CPU. */
	uint64_t run_ns;	/* The run's time on a CPU, apart from the present slice. */
	uint64_t run_counted;	/* The part of the present slice before this time belongs to earlier runs. */
	const struct profile_stack *run_stack; /* The run's first sample. */
	uint32_t run_samples;
	uint32_t run_votes; /* How many of the run's samples have that stack. */
	uint64_t spin_ns;   /* What samples of the present slice have shown to be spinning. */
	struct span_history history;
	uint32_t recent_accounts[RECENT_ACCOUNTS]; /* Caches the accounts that have counted this thread. */
	struct wait_path path;
	struct cpu_wait_sums *cpu_waits; /* NULL until its first long wait for a CPU. */

	struct sleep sleep;	     /* It is not yet billed if its `slices` is not 0. */
	struct account_key last_key; /* Caches the account of its latest sleep. */
	uint32_t last_account;
	struct sleep_facts facts;
	uint64_t facts_time;			/* When the facts came; 0 if none have. */
	const struct profile_stack *last_stack; /* Where it was still asleep at the end; can be NULL. */
	uint32_t last_variable;
	int32_t asker; /* The local client whose packet last woke it, and when that was. */
	uint64_t asked_at;
	uint64_t last_poll;
	uint64_t idle_at; /* When an interval last ended in an idle sleep, and these two describe that. */
	uint64_t idle_facts_at;
	uint16_t idle_cause;
	bool has_polled;      /* It has slept in an event loop's poll call. */
	bool runs_goroutines; /* Its polls and long runs are the scheduler's, and hold up no event loop. */
	bool runs_libuv;
	bool has_clients;
	bool has_rested; /* It has had a long sleep, so its start-up is over. */
	struct guessed_lock guessed_lock;
	struct pool *pool;

	uint32_t asked_sections; /* How many of its open sections have the name that was asked for. */
	uint64_t section_since;
	uint64_t section_ns; /* The part of the present slice in such sections, until section_since. */
};

/* Returns a row's identity, whether or not its thread has gone. */
static inline struct identity wait_thread_identity(const struct wait_thread *thread)
{
	return thread->row.task ? identity_of(thread->row.task) : thread->row.who;
}
