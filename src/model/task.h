/* One lifetime of a thread. A reused tid is a new task. */
#pragma once

#include <string.h>

#include "event/app_event.h"
#include "event/event.h"
#include "model/section.h"

enum {
	TASK_ALIGNMENT = 64,
	TASK_SLOT_BYTES = 128
};

enum task_kind {
	TASK_THREAD,
	TASK_IDLE,     /* One for each CPU. */
	TASK_LOST,     /* Holds a CPU while we do not know who does. */
	TASK_FILTERED, /* Holds a CPU for a thread that the task filter hides. */
	TASK_KIND_COUNT,
};

enum task_state {
	STATE_UNKNOWN,
	STATE_RUNNING,
	STATE_RUNNABLE,
	STATE_SLEEPING, /* S, I, T, t and P. */
	STATE_BLOCKED,	/* D. */
	STATE_DEAD,
	STATE_COUNT,
};

/* What a new task takes over from the thread that made it. */
struct task_traits {
	uint32_t uid;
	uint32_t cgroup; /* Ids in the model's string pool; 0 if unknown. */
	uint32_t affinity;
	int16_t policy;
	bool has_uid;
	bool is_kthread;
};

struct wakeup {
	uint64_t time;
	int32_t waker; /* The thread that was running, even under an interrupt; or TID_UNKNOWN. */
	uint16_t context;
};

struct task {
	/* All that an ordinary switch or wakeup touches comes first, in one cache line. */
	int32_t tid;
	int16_t prio;
	uint8_t kind;
	uint8_t state;
	uint64_t since; /* When that state began. */
	struct comm comm;
	uint32_t name;	     /* The pool id that comm was last copied from. */
	uint16_t cpu;	     /* Where it runs or is queued, or else last ran. */
	uint16_t generation; /* The low bits of birth, which tell tasks with one tid apart. */
	uint32_t lock;	     /* Identifies the lock that the thread sleeps on; 0 for none. */
	bool io_wait;
	uint8_t left_in;  /* The switch_state of a thread that sleeps. */
	bool preempted;	  /* Runnable without having slept. */
	bool woken_early; /* early_wakeup came while the thread was still on its CPU. */
	/* One observer may keep here what it derives from the name. A new name zeroes it. */
	uint32_t name_cache[2];
	uint32_t followed_in; /* The step of a bypass in which the model gets all of the task's events. */

	_Alignas(uint64_t) unsigned char slots[TASK_SLOT_BYTES]; /* See model/slot.h. */
	struct wakeup early_wakeup;
	bool has_comm;
	bool was_throttled; /* It can wait for a CPU that is idle. */
	bool clock_seen;    /* The task's cgroup has a throttle clock that is not zero. */
	int32_t pid;	    /* 0 if unknown. */
	int32_t ppid;
	struct task_traits traits;
	uint64_t start_time;
	uint64_t birth;	     /* Orders the tasks born during the trace, from 1; 0 for older ones. */
	struct task *leader; /* NULL for a main thread, and where the process is unknown. */
	uint32_t followers;  /* Tasks whose leader this is. */
	bool exited;	     /* The thread has exited since its last exec. */
	bool freed;	     /* The kernel is done with it, but not yet with its followers. */
	uint32_t cmdline_size;
	char *cmdline; /* Only a main thread has one, and only if it was recorded. */
	struct namespace_ids ids;
	struct section *section;  /* The innermost open one. */
	uint64_t unkept_sections; /* How many are open inside it, past the limit of depth. */
	/* The next four times concern the present state only if they are not before `since`. */
	uint64_t vouched_at; /* No loss until then hides a change of state. */
	uint64_t doubted_at; /* The task was moved, and may have run unseen before that. */
	uint64_t found_at;   /* The task was found asleep, so its sleep began some time before. */
	uint64_t facts_at;
	uint32_t switches; /* How often it had left a CPU when it was last found asleep; 0 if unknown. */
	struct sleep_facts facts;
};

_Static_assert(offsetof(struct task, slots) == TASK_ALIGNMENT, "the busy part should fit a cache line");

static inline uint16_t task_generation(const struct task *task)
{
	return task->generation;
}

static inline void task_rename(struct task *task, struct comm comm, uint32_t name)
{
	task->comm = comm;
	task->name = name;
	task->has_comm = true;
	memset(task->name_cache, 0, sizeof(task->name_cache));
}

static inline bool task_is_asleep(const struct task *task)
{
	return task->state == STATE_SLEEPING || task->state == STATE_BLOCKED;
}

/* Returns the latest facts of the task's present sleep, or NULL. */
static inline const struct sleep_facts *task_sleep_facts(const struct task *task)
{
	return task_is_asleep(task) && task->facts_at && task->facts_at >= task->since ? &task->facts : NULL;
}

/* Returns the thread's id in its own pid namespace; 0 if that is the root. */
static inline int32_t task_innermost_id(const struct task *task)
{
	size_t depth = NAMESPACE_DEPTH - 1;

	while (depth && !task->ids.nested[depth])
		depth--;
	return task->ids.nested[depth];
}
