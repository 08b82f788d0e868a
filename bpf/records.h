/* What the BPF programs and user space share. Both sides come from one build, so it can change freely. */
#pragma once

#include <linux/types.h>

#include "sleep_records.h"
#include "stack_records.h"
#include "tracepoint_records.h"

/* ---- Scheduler records: 16 bytes each, staged per CPU ---- */

enum record_kind {
	RECORD_SWITCH,
	RECORD_WAKING,
	RECORD_MIGRATE,
	RECORD_INTERRUPT,
	/* Notes are not events. The first three belong to the switch that follows them. */
	RECORD_NOTE_LOCK,
	RECORD_NOTE_THROTTLE,
	RECORD_NOTE_THROTTLE_START,
	RECORD_NOTE_RUNNING,
	RECORD_NOTE_DETOUR,
	RECORD_NOTE_RT_LIMIT,
	RECORD_NOTE_SERVED,
	RECORD_NOTE_GAP, /* User space puts this where blocks were lost. */
};

struct record {
	__u64 time;
	__u64 bits;
};

/* Each macro gives the position and the width of a field of `bits`. */
#define BITS_KIND 0, 4
#define BITS_TID 4, 22
#define BITS_PRIO 26, 8 /* The priority is stored plus one, since deadline tasks have -1. */
#define BITS_SWITCH_PREV_TID 34, 22
#define BITS_SWITCH_STATE 56, 4 /* 0 for runnable, else one more than the position of ftrace's bit. */
#define BITS_SWITCH_IO_WAIT 60, 1
#define BITS_SWITCH_LEAVING 56, 5 /* This field covers the two above. */
#define BITS_SWITCH_PREV_HIDDEN 61, 1
/* If this is set in a switch or a running note, its tid and priority are to be ignored. */
#define BITS_HIDDEN 62, 1
#define BITS_SWITCH_UNUSUAL 60, 3 /* This field covers the three flags above. */
#define BITS_CPU 34, 14
#define BITS_WAKING_CONTEXT 48, 16
#define BITS_MIGRATE_TO 48, 14
#define BITS_INTERRUPT_SOURCE 4, 2
#define BITS_INTERRUPT_NUMBER 6, 16
#define BITS_INTERRUPT_PAUSES 22, 10 /* In units of 128 ns. */
#define BITS_INTERRUPT_NS 32, 32
#define BITS_LOCK 4, 21
#define BITS_THROTTLE_GROUP 4, 18
#define BITS_THROTTLE_CLOCK 22, 42 /* In units of 1024 ns. */
/* This is the time since the group was last throttled, in units of 4096 ns. */
#define BITS_THROTTLE_AGO 4, 22
/* This is the time from that throttling to the quota's next refill, in units of 2048 ns. */
#define BITS_THROTTLE_TO_REFILL 26, 19
#define BITS_THROTTLE_PERIOD 45, 19 /* This is the time between refills, in units of 2048 ns. */
#define BITS_DETOUR_KIND 26, 2
#define BITS_DETOUR_NS 28, 36
#define BITS_LIMIT_IS_DEADLINE 26, 1
#define BITS_LIMIT_LENGTH 27, 19
#define BITS_LIMIT_AGO 46, 18
#define LIMIT_UNIT_SHIFT 13 /* The two fields above are in units of 8192 ns. */
#define BITS_SERVED_DISK 26, DISK_KEY_BITS
#define BITS_SERVED_SECTORS 48, 16

#define BITS_PUT(field, value) BITS_PUT_AT(field, value)
#define BITS_GET(field, bits) BITS_GET_AT(field, bits)
#define BITS_PUT_CLAMPED(field, value) BITS_PUT_CLAMPED_AT(field, value)
#define BITS_PUT_CLAMPED_AT(shift, width, value)                                                             \
	BITS_PUT_AT(shift, width, (value) >> (width) ? ~0ULL : (value))
#define BITS_PUT_AT(shift, width, value) (((__u64)(value) & ((1ULL << (width)) - 1)) << (shift))
#define BITS_GET_AT(shift, width, bits) ((bits) >> (shift) & ((1ULL << (width)) - 1))

enum record_context {
	CONTEXT_HARD_IRQ = 0x08,
	CONTEXT_SOFT_IRQ = 0x10,
	CONTEXT_TIMER = 0x100,
	CONTEXT_UNKNOWN = 0x200,
	CONTEXT_NETWORK = 0x400,
	CONTEXT_BY_SENDER = 0x800,
};

enum record_detour {
	RECORD_DETOUR_STEAL,
	RECORD_DETOUR_RECLAIM,
	RECORD_DETOUR_COMPACTION
};

enum record_source {
	SOURCE_DEVICE,
	SOURCE_TIMER,
	SOURCE_SOFTIRQ
};
enum interrupt_level {
	LEVEL_HARD,
	LEVEL_SOFT,
	LEVEL_COUNT
};

#define BLOCK_RECORDS 256
#define GROUP_LIMIT 8
#define THROTTLE_CLOCK_SLOTS 16
#define SENT_PACKET_SLOTS 16

/*
 * A header gives its block's position in the CPU's stream. A jump from one block to the next is an exact
 * loss.
 */
struct block_header {
	__u64 first;	/* Counts the records before this block. */
	__u64 switches; /* Counts the switches among them. */
	__u64 notes;	/* Counts the notes among them. */
	__u64 cpu;
};

struct block {
	struct block_header header;
	struct record records[BLOCK_RECORDS];
};

/* A handler that has interrupted another cannot use the stage, and sends its record alone. */
struct lone_record {
	__u64 cpu;
	struct record record;
};

/* These only ever grow. See traffic.h. */
struct traffic {
	__u32 received;	       /* It counts packets, but only as of the latest timer. */
	__u32 foreign_packets; /* It counts those that no running thread sent, unless their handlers rest. */
	__u32 disturbances;    /* It counts the times that an interrupt, a timer or RPS brought packets. */
	__u32 alarms;
};

/* User space maps the stages, and reads a quiet CPU's unfinished block without disturbing it. */
struct stage {
	__u64 head; /* Counts the records ever staged. */
	__u64 switches;
	__u64 notes;
	__u32 busy;	     /* It is set from before a handler reads the clock until its record is staged. */
	__u32 task_handlers; /* Counts the handlers that are making a task record. */
	__u64 preempt_count_address;
	__s16 current_prio;
	__u8 doubts_sender; /* Packets may be none of the running thread's, until `doubt_end`. */
	__u8 in_timer[LEVEL_COUNT];
	__u8 in_softirq;
	__u8 burst_open;
	__u64 slice_start;
	__u64 next_detour_check; /* A switch and a wakeup use only the members up to here. */
	__u64 run_queue;
	__u32 steered_packets; /* How often RPS had sent this CPU packets, at the last check of its traffic.
				*/
	__u64 dropped;	       /* Counts the events lost outside the stream of blocks. */
	__u64 burst_start;
	__u64 burst_end;
	__u64 timer; /* The address of the hrtimer that is running, and its expiry on its own clock. */
	__s64 timer_expiry;
	__u64 completed_at; /* When the running handler completed a request, and the key of its disk or 0. */
	__u32 completed_disk;
	__u32 network_context;	/* What a wakeup in the running softirq gets for the latest packet. */
	__u64 overflow_counter; /* The address of the count of full listen queues, while a SYN is handled. */
	struct block block;
	__u64 burst_pauses;			     /* The time between the burst's handlers. */
	__u64 throttle_clocks[THROTTLE_CLOCK_SLOTS]; /* A cache of the latest readings, by group. */

	__u64 sent_packets[SENT_PACKET_SLOTS]; /* The packets that threads have queued on this CPU. */
	__u64 received_packet;
	__u64 connecting; /* The socket whose SYN is about to be sent, and the thread that sends it. */
	__u64 connecting_tid;
	__u64 overflows;
	__u64 laundered;

	struct traffic traffic;
	__u64 doubt_end;
	__u64 next_traffic_check;
	__u32 processed_packets; /* These three are as of the last check. */
	__u8 was_crowded;
	__u8 was_in_softirq;
	__u32 completed_context;

	__u64 steal;
	__u64 reclaim_ns; /* These two have not been noted yet. */
	__u64 compaction_ns;
	__u64 limited_queue; /* The real-time queue whose tasks are being held back, or 0. */
	__u64 limit_start;
	__u64 limit_end;
} __attribute__((aligned(64)));

/* ---- Task records: on a ring of their own, so that a flood of switches cannot cost names ---- */

enum task_record_kind {
	TASK_RECORD_DESCRIBE,
	TASK_RECORD_NEW,
	TASK_RECORD_RENAME,
	TASK_RECORD_EXEC,
	TASK_RECORD_CMDLINE,
	TASK_RECORD_EXIT,
	TASK_RECORD_FREE,
	TASK_RECORD_CGROUP,
};

#define AFFINITY_WORDS 16
#define USUAL_EXEC_PATH_SIZE 256
#define EXEC_PATH_SIZE (4096 + 32) /* execveat() puts /dev/fd/N/ before the longest path. */
#define CMDLINE_SIZE 2048
#define CGROUP_NAMES_SIZE 512
#define CGROUP_NAME_SIZE 256
#define CGROUP_DEPTH 12
#define NESTED_NAMESPACES 4
#define ACTOR_HIDDEN (-2)

/* The header starts every task record. An exit or a free has nothing more. */
struct task_header {
	__u64 time;
	__u64 start_time;
	__u8 kind;
	__u8 prio; /* The priority, plus one. */
	__u16 cpu;
	__s32 tid;
	__s32 pid;
	__s32 actor;
};

struct task_record {
	struct task_header header;
	__u64 cgroup;
	__s32 ppid;
	__u32 uid;
	__s16 oom_score_adj;
	__u16 policy;
	__u16 is_kthread;
	__s32 local_tid; /* The id in our pid namespace, or 0. */
	__s32 nested_tids[NESTED_NAMESPACES];
	char comm[16];
	union {
		__u64 clone_flags;
		char old_comm[16];
	};
	__u64 affinity[AFFINITY_WORDS]; /* The ring carries only the words in use. */
};

struct exec_record {
	struct task_header header;
	__s32 old_tid;
	char path[EXEC_PATH_SIZE]; /* The ring mostly carries only the usual size. */
};

struct cmdline_record {
	struct task_header header;
	__u32 size;
	char text[CMDLINE_SIZE];
};

/* A record holds only part of a deep path. probe_cgroup() continues from the ancestor at which it stops. */
struct cgroup_record {
	struct task_header header; /* Only its kind is set. */
	__u64 id;
	__u64 ancestor_address;
	__u64 ancestor_id;
	__u32 size;
	__u32 reaches_root;
	/* The innermost name comes first, and each ends in a NUL. */
	char names[CGROUP_NAMES_SIZE + CGROUP_NAME_SIZE];
};

/* The handlers count how often they meet each of these limits. */
enum handler_limit {
	LIMIT_CGROUP_DEPTH,
	LIMIT_NAMESPACE_DEPTH,
	LIMIT_SLEEP_RECORDS,
	LIMIT_SLEEPERS,
	LIMIT_POLL_ENTRIES,
	LIMIT_SUBMITTERS,
	LIMIT_COUNT
};

/* User space turns instructions that load these numbers into calls of the kernel's functions, if it has them.
 */
#define CALL_PREEMPT_DISABLE 0x5c4ed001
#define CALL_PREEMPT_ENABLE 0x5c4ed002

/* The settings are fixed before loading, so that the verifier removes the paths that are not used. */
struct capture_settings {
	__u64 events_wake_mark; /* The reader is woken once a ring holds as many bytes as its mark. */
	__u64 tasks_wake_mark;
	__u64 stacks_wake_mark;
	__s64 preempt_count_from_rq; /* The distance between two per-CPU variables; 0 if unknown. */
	__s64 steal_from_rq;	     /* Likewise. */
	__s64 softnet_from_rq;	     /* Likewise. */
	__u64 details_mark;   /* Facts and objects are dropped once the event ring holds this many bytes. */
	__u64 shortest_sleep; /* It is the difference of two STAMP()s. */
	__u32 listen_overflows_index; /* Its place among the network's counters; 0 if unknown. */
	char symbol_format[4];	      /* bpf_snprintf() takes its format only from a read-only map. */
	__u32 word_type; /* The kernel's id of struct refcount_struct, which libbpf's copy of the types lacks.
			  */
	__u32 group_size; /* How many CPUs share a ring; 0 if all send their blocks to the event ring. */
	__u32 last_group;
	__u32 hardirq_mask;
	__u32 affinity_words;
	__u32 shortest_offcpu; /* It is the difference of two OFFCPU_STAMP()s. */
	__u8 stacks;	       /* A set of STACK_BIT(). */
	__u8 register_words;
	__u8 sp_word;
	__u8 switch_has_state;
	__u8 futex_waits_freeze;
	__u8 getrq_has_queue;
	__u8 records_objects;
	__u8 watches_interrupts;
	__u8 record_cmdline;
	__u8 has_task_filter;
	__u8 filter_takes_children; /* The recorder's new child processes match the filter. */
	__u8 filter_has_cgroups;
	__u8 filter_name_count;
	__u8 hides_others;
	struct tracepoint_plan syscall_enter_plan;
	struct tracepoint_plan syscall_exit_plan;
	struct tracepoint_plan marker_plan;
};

#define SIGNATURE_SLOTS 65536
#define CGROUP_SLOTS 4096

/* The variables of the BPF programs, which user space maps. */
struct capture_shared {
	/* Attaching and detaching tracepoints can take minutes, so this flag is what starts and stops them.
	 */
	__u8 tracepoints_on;
	__u8 packet_handlers_rest; /* They, and those of softirqs, may be detached. */

	/* probe_recorder() describes the recording process here. */
	__u32 our_namespace_level;
	__u64 our_namespace;
	__s32 our_pid;
	char host_name[65]; /* It is empty unless we have a name of our own, as a container does. */

	/* The counters follow the name, which keeps them out of the cache line that hot paths read. */
	__u64 new_matches; /* Counts the tasks that snapshots have added to the task filter. */
	__u64 lost_stacks;
	__u64 limits_met[LIMIT_COUNT];

	struct cgroup_record probed_cgroup;   /* Holds the argument and the result of probe_cgroup(). */
	struct stack_record last_pass_record; /* It is too large for a BPF stack. */

	/* These caches say what user space has been told. A collision only repeats a record. */
	__u32 signatures[SIGNATURE_SLOTS];
	__u64 described_cgroups[CGROUP_SLOTS];

	__u8 go_slots[GO_SLOT_HINTS]; /* By pid: how many words past its usual place Go keeps the running `g`.
				       */

	__u8 call_classes[CALL_NUMBERS];
	struct sleeper_pass pass;
	struct sleep_tables sleeps;
};
