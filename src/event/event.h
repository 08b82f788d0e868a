/* The plain records that a capture or a trace file feeds to the model. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "event/sleep_facts.h"

enum {
	COMM_SIZE = 16,
	MAX_CPUS = 1 << 14,
	TID_UNKNOWN = -1,
	/* Pseudo-threads stand for time that we cannot attribute. They are above any real thread id. */
	TID_LOST = 1 << 22,		    /* Plus the CPU number. */
	TID_FILTERED = TID_LOST + MAX_CPUS, /* Plus the CPU number. */
	NAMESPACE_DEPTH = 4,
	PRIO_DEFAULT = 120,
	PRIO_FIRST_NORMAL = 100, /* Lower numbers are real-time; -1 is deadline. */
	POLICY_UNKNOWN = -1,
};

/* The state in which a thread left its CPU, with ftrace's values. */
enum switch_state {
	SWITCH_RUNNABLE = 0,
	SWITCH_SLEEPING = 0x01,
	SWITCH_BLOCKED = 0x02,
	SWITCH_STOPPED = 0x04,
	SWITCH_TRACED = 0x08,
	SWITCH_DEAD = 0x10,
	SWITCH_ZOMBIE = 0x20,
	SWITCH_PARKED = 0x40,
	SWITCH_IDLE = 0x80,
	SWITCH_PREEMPTED = 0x100,
};

/* Where a wakeup came from. The interrupt bits are ftrace's; the others are ours. */
enum wake_context {
	WAKE_HARD_IRQ = 0x08,
	WAKE_SOFT_IRQ = 0x10,
	WAKE_TIMER = 0x100,
	WAKE_UNKNOWN = 0x200,
	WAKE_NETWORK = 0x400,	/* It came from the handling of received packets. */
	WAKE_BY_SENDER = 0x800, /* The running thread has just sent those packets, over loopback or a veth. */
	WAKE_ANY_IRQ = WAKE_HARD_IRQ | WAKE_SOFT_IRQ,
};

enum interrupt_source {
	INTERRUPT_DEVICE,
	INTERRUPT_TIMER,
	INTERRUPT_SOFTIRQ
};

/* Traces store the numbers of these two. */
enum throttle_limit {
	THROTTLE_QUOTA,
	THROTTLE_DEADLINE, /* A deadline task had used its budget. */
	THROTTLE_REALTIME, /* Real-time tasks had used their share of the CPU. */
};

enum detour_kind {
	DETOUR_STEAL, /* The hypervisor ran something else. */
	DETOUR_RECLAIM,
	DETOUR_COMPACTION,
};

enum event_kind {
	EVENT_SWITCH,	       /* tid takes the CPU. */
	EVENT_WAKING,	       /* tid is being woken. */
	EVENT_MIGRATE,	       /* tid moves to another CPU's queue. */
	EVENT_RUNNING,	       /* tid was seen on the CPU. Uses the fields of a switch. */
	EVENT_LOSS,	       /* Events of this CPU were dropped. */
	EVENT_THROTTLE_CLOCK,  /* A reading of the throttle clock of tid's group, as tid takes the CPU. */
	EVENT_THROTTLE_START,  /* For the next reading on this CPU: when that group was last throttled. */
	EVENT_THROTTLED,       /* Part of tid's current wait was due to a CPU quota. */
	EVENT_IO_WAIT,	       /* tid's current sleep is for I/O. */
	EVENT_INTERRUPT,       /* A long burst of interrupt handlers has just run on this CPU. */
	EVENT_TRACEPOINT_LOSS, /* Occurrences of one tracepoint were dropped, on any CPU. */
	EVENT_STACK_LOSS,      /* Stacks were dropped. Uses loss.events. */
	EVENT_LEFT_OUT,	       /* An entry of the ledger that a trace holds. */
	EVENT_ASLEEP,	       /* tid was found asleep on this CPU. Uses the fields of a switch. */
	EVENT_DETOUR,	       /* Part of the CPU's present slice was not its task's own work. */
	EVENT_SERVED,	       /* A disk has completed requests of process tid since its last such event. */
	EVENT_CATCH_UP,	       /* Rows up to now have bypassed the model. Unless unknown, tid has the CPU. */
	/* The rest own memory. */
	EVENT_SLEEP_FACTS, /* They are about tid's present sleep, and come before the wakeup that ends it. */
	EVENT_TRACEPOINT,  /* It fired while tid was on the CPU. */
	EVENT_STACK,	   /* The stack of tid, or of an interrupt if tid is 0. */
	EVENT_APP,	   /* An instrumented program has said something. */
	EVENT_MARK,	   /* A trigger fired. */
	EVENT_COUNTERS,	   /* Readings that only Perfetto looks at. */
	EVENT_LATE_NAME,   /* It names generated code in earlier stacks. Only the writer looks at it. */
	/* The rest own a task_info. */
	EVENT_DESCRIBE,
	EVENT_NEW_TASK,
	EVENT_RENAME,
	EVENT_EXEC,    /* The text is the program's path. */
	EVENT_CMDLINE, /* The text is the arguments, separated by NULs. */
	EVENT_EXIT,
	EVENT_FREE,
	EVENT_KIND_COUNT
};

enum event_flag {
	EVENT_SYNTHETIC = 1, /* A switch that the kernel did not make: a trace's start, a gap's edge. */
	EVENT_GAP = 2,	     /* After this loss, what the CPU runs is unknown. */
	EVENT_UNBROKEN =
		4, /* The thread that was found asleep has not run in any loss since its sleep began. */
	EVENT_IN_IO_WAIT = 8, /* The sleep that these facts are about is for I/O. Only a capture says so. */
};

/* A thread's name, padded with NULs; it always ends in one. */
struct comm {
	char text[COMM_SIZE];
};

/* A thread's other ids. Zero stands for none. */
struct namespace_ids {
	int32_t nested[NAMESPACE_DEPTH]; /* Its id in each pid namespace below the root, outermost first. */
	int32_t local;			 /* Its id in the recorder's namespace, unless that is the root. */
};

/* The payload of a packet, already encoded. */
struct counters {
	uint32_t field;
	uint32_t size;
	uint8_t bytes[];
};

/* What made a trigger fire. */
struct mark {
	uint64_t start;
	uint64_t ns; /* 0 for a moment. */
	int32_t tid;
	char text[236];
};

/* What an event says about a task. Zero stands for "not said", unless noted. */
struct task_info {
	uint64_t start_time; /* Tells tasks with one tid apart. */
	uint64_t clone_flags;
	int32_t actor; /* The thread that was running, or TID_UNKNOWN. */
	int32_t pid;
	int32_t ppid;
	int32_t old_tid;
	uint32_t uid;
	uint32_t cgroup;   /* Ids in the model's string pool. */
	uint32_t affinity; /* A CPU list. */
	int16_t prio;
	int16_t policy; /* Or POLICY_UNKNOWN. */
	int16_t oom_score_adj;
	bool has_comm;
	bool has_prio;
	bool has_uid;
	bool is_kthread;
	struct namespace_ids ids;
	struct comm comm;
	struct comm old_comm;
	uint32_t text_size;
	char text[];
};

/* A zeroed struct stands for none. */
struct throttle_start {
	uint64_t ago;
	uint32_t to_refill; /* The time from the start of throttling to the next refill of the quota. */
	uint32_t period;    /* The time between refills. */
};

struct event {
	uint64_t time; /* CLOCK_BOOTTIME. */
	uint8_t kind;
	uint8_t flags;
	uint16_t cpu;
	int32_t tid;
	union {
		struct {
			union {
				int32_t prev_tid;  /* Or TID_UNKNOWN. */
				uint32_t switches; /* How often a thread found asleep has left a CPU; 0 if not
						      said. */
			};
			uint32_t lock; /* Tells apart the locks that threads sleep on; 0 for none. */
			uint32_t name; /* The name of tid, in the model's string pool; 0 if not said. */
			int16_t prio;
			uint16_t prev_state;
		} sw;
		struct {
			uint32_t name;
			int16_t prio;
			uint16_t target_cpu;
			uint16_t context;
		} waking;
		struct {
			int16_t prio;
			uint16_t from;
			uint16_t to;
		} migrate;
		struct {
			uint64_t since;
			int16_t prio;
		} catch_up;
		struct {
			uint64_t events;
			uint64_t switches; /* How many of the events were switches. */
		} loss;
		struct {
			uint64_t ns;
			uint32_t group;
		} throttle_clock;
		struct throttle_start throttle_start;
		struct {
			uint64_t ns;
			uint64_t ended_ago;
		} throttled; /* The event's flags hold a throttle_limit. */
		struct {
			uint64_t ns;
			uint8_t kind;
		} detour;
		struct {
			uint64_t bytes;
			uint32_t device; /* Its name, in the model's string pool. */
			uint32_t requests;
		} served;
		struct {
			uint64_t ns;
			uint32_t paused_ns; /* The part in which no handler ran. */
			uint16_t
				source; /* The source and the number are those of the burst's last handler. */
			uint16_t number;
		} interrupt;
		struct {
			uint64_t events;
			uint32_t name;	  /* In the model's string pool. */
			uint32_t span_us; /* They were dropped within this long after the event's time. */
		} tracepoint_loss;
		struct {
			uint64_t count;
			uint32_t row;
		} left_out;
		struct sleep_facts *sleep_facts;
		struct tracepoint *tracepoint;
		struct stack *stack;
		struct app_event *app;
		struct mark *mark;
		struct late_name *late_name;
		struct counters *counters;
		struct task_info *info;
		void *memory;
	};
};

_Static_assert(sizeof(struct event) == 32, "two events should fit a cache line");

static inline bool event_has_info(const struct event *event)
{
	return event->kind >= EVENT_DESCRIBE;
}

static inline bool event_owns_memory(const struct event *event)
{
	return event->kind >= EVENT_SLEEP_FACTS;
}

static inline uint64_t tracepoint_loss_end(const struct event *event)
{
	return event->time + (uint64_t)event->tracepoint_loss.span_us * 1000;
}

/* Returns room for `size` bytes of that field, or NULL. free() releases it. */
struct counters *counters_new(uint32_t field, size_t size);

/* Returns an empty description with a copy of the text, or NULL. free() releases it. */
struct task_info *task_info_new(const void *text, uint32_t text_size);

/* Frees what the event owns. */
void event_release(const struct event *event);

/* Takes text up to its first NUL or `size` bytes, and at most what the kernel keeps. */
struct comm comm_from(const void *text, uint64_t size);
