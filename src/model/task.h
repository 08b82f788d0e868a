/* One lifetime of a thread. A reused tid is a new task. */
#pragma once

#include "event/event.h"
#include "model/app.h"

enum {
	TASK_ALIGNMENT = 64
};

enum task_kind {
	TASK_THREAD,
	TASK_IDLE,     /* One for each CPU. */
	TASK_LOST,     /* Likewise: holds the CPU while we do not know who does. */
	TASK_FILTERED, /* Likewise, while a thread that the user chose to hide does. */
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

struct sleep {
	uint64_t start;
	uint64_t end; /* 0 for none. */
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
	uint16_t generation; /* The low bits of birth. With the tid, tells apart tasks that are close in time.
			      */
	uint32_t lock;	     /* Of the current sleep, like io_wait. */
	bool io_wait;
	bool has_comm;
	bool preempted;	  /* Runnable without having slept. */
	bool woken_early; /* While it was still on its CPU, by early_wakeup. */
	struct {
		uint32_t bundle;
		uint32_t index;
		uint32_t tid_bytes;
		uint32_t tid_size;
	} interned; /* The trace writer's cache: comm's place in a bundle, and tid as a varint. */

	struct wakeup early_wakeup;
	void *analysis; /* The model's analyst owns it. */

	struct sleep last_sleep; /* Until its stack has come. */
	bool sampled_at_end;
	bool clock_seen; /* Its group has a throttle clock that is not zero. */
	int32_t pid;	 /* 0 if unknown. */
	int32_t ppid;
	struct task_traits traits;
	uint64_t start_time;
	uint64_t birth;	     /* Orders the tasks born during the trace, from 1; 0 for older ones. */
	struct task *leader; /* NULL for a main thread, and where the process is unknown. */
	uint32_t followers;  /* Tasks whose leader this is. */
	bool exited;	     /* Since its last exec. */
	bool freed;	     /* The kernel is done with it, but not yet with its followers. */
	uint64_t gone_at;    /* When a capture found that it no longer exists; 0 until then. */
	uint32_t cmdline_size;
	char *cmdline; /* Of a main thread; NULL unless recorded. */
	struct namespace_ids ids;
	struct section *section;  /* The innermost open one. */
	uint64_t unkept_sections; /* Inside that, past the limit. */

	struct {
		uint64_t id; /* 0 for none. */
		bool is_fork;
	} flow; /* That its next turn ends. */
	struct {
		uint32_t track_chunk; /* The last chunk that described its track. */
		bool namespace_ids;   /* Of its process. */
	} written;		      /* By the trace writer. */
};

_Static_assert(offsetof(struct task, early_wakeup) == TASK_ALIGNMENT,
	       "the busy part should fill a cache line");

static inline uint16_t task_generation(const struct task *task)
{
	return task->generation;
}

static inline bool task_is_asleep(const struct task *task)
{
	return task->state == STATE_SLEEPING || task->state == STATE_BLOCKED;
}

/* In its own pid namespace; 0 if that is the root. */
static inline int32_t task_innermost_id(const struct task *task)
{
	size_t depth = NAMESPACE_DEPTH - 1;

	while (depth && !task->ids.nested[depth])
		depth--;
	return task->ids.nested[depth];
}
