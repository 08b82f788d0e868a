/* What the handlers that take stacks share with user space. They have a ring of their own. */
#pragma once

#include <linux/types.h>

#define STACK_PAGE_SIZE 4096
#define STACK_COPY_PAGES 64
#define STACK_PAGES_WITHOUT_TOP 8 /* This many are copied if the stack's top is unknown. */
#define GO_SLOT_HINTS 1024
#define KERNEL_FRAME_LIMIT 127
#define USER_REGISTER_WORDS 34 /* The start of struct pt_regs, which is the same on every kernel. */

enum stack_record_kind {
	STACK_RECORD_CPU,
	/* It is taken as a thread gets its CPU back, when its user stack cannot be read yet. */
	STACK_RECORD_OFFCPU,
	STACK_RECORD_WAKER,
	STACK_RECORD_RESUMED, /* It has the user stack for the thread's last STACK_RECORD_OFFCPU. */
	STACK_RECORD_PAGE,
	STACK_RECORD_OTHER_PAGE,   /* It is of a second stack, which holds the callers of the first. */
	STACK_RECORD_PYTHON_FRAME, /* These two come after the pages, and are in python_records.h. */
	STACK_RECORD_PYTHON_ENDING,
};

#define STACK_BIT(kind) (1U << (kind))

enum stack_record_flags {
	STACK_HAS_USER_PART = 1,
	STACK_USER_WITHHELD = 2, /* The task does not match the task filter. */
	STACK_IO_WAIT = 4,
	STACK_IN_INTERRUPT = 8,
	STACK_STILL_ASLEEP = 16,    /* The record is from the last pass. */
	STACK_ON_SIGNAL_STACK = 32, /* Only the last pass sets it. */
};

/* A user stack is sent a page at a time, before the record with the same handler and time. */
struct stack_header {
	__u32 kind;
	__u32 handler; /* The CPU and the record's kind. */
	__u64 time;
};

#define STACK_HANDLER(cpu, kind) ((cpu)*STACK_RECORD_PAGE + (kind))
#define STACK_HANDLER_CPU(handler) ((handler) / STACK_RECORD_PAGE)

struct stack_page {
	struct stack_header header;
	__u64 address;
	__u8 bytes[STACK_PAGE_SIZE];
};

struct stack_record {
	struct stack_header header;
	__s32 tid;
	__s32 pid;
	__s32 local_tid; /* This id and the next are those in our pid namespace, or 0. */
	__s32 local_pid;
	__s32 own_pid; /* The id in the task's own pid namespace. */
	__u32 uid;
	__u32 effective_uid;
	__s32 wakee;
	__u32 flags;
	__s32 kernel_size; /* In bytes; negative if it could not be taken. */
	__u64 stack_top;   /* 0 if unknown. */
	__u64 other_sp;	   /* These two say where the thread left a second stack, or are 0. */
	__u64 other_pc;
	__u64 thread_pointer;
	__u64 go_slot; /* Only in the last pass: where the thread keeps its goroutine, if it is Go's. */
	__u64 registers[USER_REGISTER_WORDS];
	__u64 kernel[KERNEL_FRAME_LIMIT];
};

/*
 * Each tid has a word that says since when it has been asleep, in units of 1024 ns. That wraps after 18
 * minutes, so user space moves old stamps forward.
 */
#define OFFCPU_WORDS_PER_PAGE 4096
#define OFFCPU_PAGES 1024
#define OFFCPU_NONE 0
#define OFFCPU_OWES_USER_STACK 1
#define OFFCPU_STAMP(ns) ((__u32)((ns) >> 10) << 2 | 3)
#define OFFCPU_IS_STAMP(word) (((word)&3) == 3)
