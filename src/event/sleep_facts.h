/* What the kernel showed of one sleep: the system call, and what the thread waited on. */
#pragma once

#include <stdint.h>

/* Traces store these numbers. The comments say what `object` and `address` hold. */
enum sleep_kind {
	SLEEP_OTHER,	/* Nothing more is known. The object can be the kernel function that it slept in. */
	SLEEP_TIMER,	/* It asked for time to pass: nanosleep, or a poll of no descriptors. */
	SLEEP_POLL,	/* A poll in which no descriptor is known to have become ready. */
	SLEEP_EVENT_FD, /* The object is "eventfd", "signalfd", "timerfd", "inotify", "terminal" or the like.
			 */
	SLEEP_SOCKET, /* The object is the server's end, as "127.0.0.1:80" or a path. A client's port is left
			 out. */
	SLEEP_PIPE,   /* The address is the inode's number. */
	SLEEP_FILE,   /* I/O. The object is the file's path, if it is known. */
	SLEEP_PAGE_FAULT,  /* The object is the mapped file's path, if it is known. */
	SLEEP_LOCK,	   /* A mutex or an rwlock in user space. The address is the futex's. */
	SLEEP_CONDITION,   /* Any other futex or semaphore. The address is the futex's. */
	SLEEP_KERNEL_LOCK, /* The object is the kernel function that takes it. */
	SLEEP_FILE_LOCK,   /* The object is the file's path. */
	SLEEP_CHILD,	   /* wait4(), vfork(), or a join of a thread. */
	SLEEP_SIGNAL,	   /* pause(), sigsuspend() and the like. */
	SLEEP_MEMORY,	   /* The object is "memory.high", "dirty pages", "swap" or "reclaim". */
	SLEEP_STOPPED,	   /* A signal, a debugger or the freezer has stopped it. */
	SLEEP_KIND_COUNT
};

enum sleep_flag {
	SLEEP_IN_POLL =
		1, /* The call waits for any of several things, and the object is the one that came. */
	SLEEP_WRITING = 2,   /* The pipe or the socket was full. */
	SLEEP_SERVING = 4,   /* The socket listens, or was accepted. */
	SLEEP_CONNECTED = 8, /* The socket is a client's. A socket pair has neither this flag nor the last. */
	SLEEP_RETRANSMITTED = 16, /* TCP had to send something again meanwhile. */
	SLEEP_QUEUE_FULL = 32,	  /* A local listener's queue was full, so that it dropped the SYN. */
	SLEEP_ONGOING = 64,	  /* The thread is still asleep, so no wakeup follows the facts. */
};

enum {
	SYSCALL_NONE = -1
};

/* Text is given by ids in the model's string pool, where 0 is none. */
struct sleep_facts {
	uint64_t address; /* For a poll with no object, something that tells one set of descriptors from
			     another. */
	uint64_t late_ns; /* If a timer ended the sleep: how long after its latest allowed expiry. */
	uint32_t object;
	uint32_t device; /* The disk, as "vda". */
	int32_t syscall; /* Its number as in tracepoints, or SYSCALL_NONE. */
	uint16_t flags;
	uint8_t kind;
};
