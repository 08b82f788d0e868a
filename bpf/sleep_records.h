/* What the handlers find out about a sleep. User space draws the sleep's kind from these records. */
#pragma once

#include <linux/types.h>

/* Both records travel on the event ring, where their tag tells them apart. */
enum sleep_record_tag {
	TAG_SLEEP,
	TAG_OBJECT
};

/* What a system call waits for. User space fills in a table of these, since the numbers differ by machine. */
enum call_class {
	CALL_OTHER,
	/* The first argument of these five is a descriptor. */
	CALL_READ,
	CALL_WRITE,
	CALL_CONNECT,
	CALL_FILE_LOCK,
	CALL_FCNTL, /* A record has CALL_FILE_LOCK or CALL_OTHER in its place. */
	CALL_SENDFILE,
	CALL_EPOLL,
	CALL_POLL,
	CALL_SELECT,
	CALL_RESTART,
	CALL_IO_URING,
	CALL_AIO,
	CALL_FUTEX,
	CALL_FUTEX_WAIT,
	CALL_FUTEX_WAITV,
	CALL_SEMAPHORE,
	CALL_TIMER,
	CALL_SIGNAL,
	CALL_CHILD,
};

#define CALL_NUMBERS 512

enum file_type {
	FILE_NONE,
	FILE_DATA,
	FILE_SOCKET,
	FILE_PIPE,
	FILE_TERMINAL,
	FILE_PIDFD,
	FILE_EVENTS, /* An anonymous inode, a character device, or a file that the kernel makes up. */
};

enum sleep_clue {
	/* The first six have the values of the flags of the same names. */
	CLUE_IN_POLL = 1 << 0,
	CLUE_WRITING = 1 << 1,
	CLUE_SERVING = 1 << 2,
	CLUE_CONNECTED = 1 << 3,
	CLUE_RETRANSMITTED = 1 << 4,
	CLUE_QUEUE_FULL = 1 << 5,
	CLUE_ONGOING = 1 << 6,
	CLUE_CHOSEN = 1 << 7, /* The thread's objects may be recorded. */
	CLUE_IO_WAIT = 1 << 8,
	CLUE_KERNEL_LOCK = 1 << 9,
	CLUE_RECLAIM = 1 << 10,
	CLUE_FROZEN = 1 << 11,
	CLUE_PAGE_FAULT = 1 << 12,
	CLUE_SWAP = 1 << 13,
	CLUE_USER_LOCK = 1 << 14,
	CLUE_JOIN = 1 << 15,
	CLUE_COMPLETION = 1 << 16, /* The wakeup came from the completion of a disk's request. */
	CLUE_ONLY_STATE = 1 << 17, /* The sleep was not examined. */
	CLUE_VFORK = 1 << 18,
	CLUE_KILLABLE_STALL = 1 << 19, /* The sleep is killable, and counts as a stall for memory. */
};

/* Objects are given by the keys of object records, where 0 is none. */
struct sleep_record {
	__u32 tag;
	__s32 tid;
	__u64 time;
	__u64 object;
	__u64 function; /* The innermost kernel function that is not the scheduler's. */
	__u64 address;
	__u64 set; /* It tells a poll's set of descriptors from others, and must not be shown as it is. */
	__u64 late_ns;
	__u32 disk;
	__s32 syscall;
	__u32 clues;
	__u32 switches; /* How often the thread has left a CPU. Only a pass over the sleepers sets it. */
	__u16 cpu;
	__u8 state; /* As in BITS_SWITCH_STATE. */
	__u8 call;
	__u8 file_type;
};

enum object_type {
	OBJECT_NAME, /* A disk's or a kernel function's. */
	/* These three hold a path's names. The innermost comes first, and each ends in a NUL. */
	OBJECT_PATH,
	OBJECT_CUT_PATH,
	OBJECT_DETACHED_PATH, /* The file is in no directory, as an eventfd is. */
	OBJECT_INET,	      /* A struct inet_name. */
	OBJECT_UNIX,	      /* The bytes of sun_path. */
};

/* An IPv4 address is mapped to IPv6. Both members are in network order. */
struct inet_name {
	__u32 address[4];
	__u32 port;
};

#define PATH_NAMES_SIZE 512
#define PATH_NAME_SIZE 256
#define DISK_KEY_BITS 22

/* The ring carries only `size` bytes of the text, and at least one. */
struct object_record {
	__u32 tag;
	__u32 type;
	__u64 key;
	__u64 size;
	union {
		char text[PATH_NAMES_SIZE + PATH_NAME_SIZE];
		__u64 words[16];
		struct inet_name inet;
	};
};

/* A stamp holds a time in units of 1024 ns above a tid, so that one subtraction compares both. */
#define STAMP_TID_BITS 22
#define STAMP_TID_MASK ((1ULL << STAMP_TID_BITS) - 1)
#define STAMP(time, tid) ((__u64)(time) >> 10 << STAMP_TID_BITS | (__u32)(tid))
#define STAMP_NS(difference) ((difference) >> STAMP_TID_BITS << 10)

/* User space sets these before each pass over the sleepers. */
struct sleeper_pass {
	__u64 time; /* Threads that fell asleep after this are passed over. */
	__s32 only_tid;
	__s32 examinations_left[2]; /* Of interruptible sleeps, and of the others. */
};

struct detour_mark {
	__u32 tid;
	__u32 kind;
	__u64 since;
};

struct tcp_trouble {
	__u64 connection;
	__u64 retransmitted_at;
	__u64 met_full_queue;
};

#define STAMP_SLOTS 65536
#define THREAD_MARK_SLOTS 4096
#define OBJECT_SLOTS 8192
#define OWNER_SLOTS 32768
#define TROUBLE_SLOTS 1024

/* Each slot of these tables says whose it is, so a collision only makes the handlers know less. */
struct sleep_tables {
	__u64 stamps[STAMP_SLOTS];	       /* When each thread last left a CPU. */
	__u64 kernel_locks[THREAD_MARK_SLOTS]; /* The lock that a thread contends for, above its tid. */
	struct detour_mark detours[THREAD_MARK_SLOTS];
	__u64 described_objects[OBJECT_SLOTS];
	__u64 submitters[OWNER_SLOTS]; /* A hash of a bio, above a pid. */
	__u64 dirtiers[OWNER_SLOTS];   /* A hash of a part of a file, above a pid. */
	struct tcp_trouble tcp_troubles[TROUBLE_SLOTS];
};
