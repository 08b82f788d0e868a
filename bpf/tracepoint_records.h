/* What the handlers of the user's tracepoints share with user space. */
#pragma once

#include <linux/types.h>

#define TRACEPOINT_RAW_LIMIT 4096 /* What the kernel's record holds past this is cut off. */
#define TRACEPOINT_STRING_LIMIT 256
#define TRACEPOINT_MAX_STRINGS 4
#define TRACEPOINT_MAX_DYNAMIC 12
#define TRACEPOINT_MAX_SIZE (TRACEPOINT_RAW_LIMIT + TRACEPOINT_MAX_STRINGS * TRACEPOINT_STRING_LIMIT)
#define TRACEPOINT_BLOCK_FULL 4096
#define TRACEPOINT_STAGES_PER_CPU 2 /* The second is for a handler that interrupts another. */
#define COMMON_FIELDS_SIZE 8

/* A field of variable size is a 32-bit word that says where its data is. */
#define DYNAMIC_OFFSET(word) ((word)&0xffff)
#define DYNAMIC_SIZE(word) ((word) >> 16)

#define TRACEPOINT_TID_MASK 0x3fffff
#define TRACEPOINT_CONTEXT_SHIFT 22

/*
 * From `who` on, this is the kernel's record with our fields in place of its common ones. A pointer to a
 * string is replaced by a dynamic field's word. Records are padded to 8 bytes.
 */
struct tracepoint_record {
	__u64 time;
	__u32 who; /* The tid, and above it a record_context. */
	__u16 index;
	__u16 size; /* Counts the bytes from `who` on. */
};

#define TRACEPOINT_RAW(record) ((__u8 *)(record) + sizeof(__u64))
#define TRACEPOINT_SPAN(size) (sizeof(__u64) + (((size) + 7) & ~7U))

/* A full block stays in its stage until the ring takes it, so a stage's blocks have no holes. */
struct tracepoint_block {
	__u64 number;
	__u64 stage;
	__u8 bytes[TRACEPOINT_BLOCK_FULL + TRACEPOINT_MAX_SIZE + 32];
};

#define TRACEPOINT_HEAD(number, used) ((number) << 16 | (used))
#define TRACEPOINT_HEAD_USED(head) ((head)&0xffff)

struct tracepoint_stage {
	__u64 head;
	__u64 busy;
	struct tracepoint_block block;
} __attribute__((aligned(64)));

/* This is added to the id of a 32-bit program's call, which would otherwise get the name of another call. */
#define SYSCALL_32_BIT (1 << 29)

/* Our handlers build these two kinds of record themselves. The fields follow the common ones. */
struct syscall_fields {
	__s64 id;
	__u64 values[6]; /* The arguments, or the result. */
};

struct marker_fields {
	__s32 pid;
	__s32 own_pid; /* The id in the writing process's own pid namespace. */
	__u32 text;
};

/* ---- Filters ---- */

#define GLOB_MAX_STEPS 63
#define FILTER_MAX_TESTS 48
#define FILTER_TEXT_LIMIT 256
#define FILTER_ACCEPT 0xfe
#define FILTER_REJECT 0xff

/* Bit n of the state says that the first n steps of the pattern fit the text so far. */
struct glob {
	__u64 steps[256]; /* Each character has the bits that it can lead to. */
	__u64 stars;	  /* The bits that any character keeps. */
	__u64 last;
};

static inline __attribute__((always_inline)) __u64 glob_advance(const struct glob *glob, __u64 state,
								__u8 next)
{
	return (state << 1 & glob->steps[next]) | (state & glob->stars);
}

enum filter_source {
	FILTER_NUMBER,
	FILTER_CPU,
	FILTER_TID,
	FILTER_TEXT, /* These three are matched with the glob that `value` numbers. */
	FILTER_DYNAMIC_TEXT,
	FILTER_COMM,
};

/* The other comparisons are these with their outcomes swapped. */
enum filter_comparison {
	FILTER_EQUAL,
	FILTER_LESS,
	FILTER_GREATER,
	FILTER_ANY_BIT
};

struct filter_test {
	/* The value is moved to the top of the word and has `sign` flipped, as the field will be. */
	__u64 value;
	__u64 sign;
	__u16 offset;
	__u16 size; /* For dynamic text, this is the base of the text's offset. */
	__u8 source;
	__u8 comparison;
	__u8 next[2]; /* Each outcome leads to a later test, FILTER_ACCEPT or FILTER_REJECT. */
};

/* A plan is constant for its handler, so the verifier removes whatever that tracepoint does not need. */
struct tracepoint_plan {
	__u32 index;
	__u32 fixed_size;
	__u32 wants_context;
	__u32 dynamic_count;
	__u32 string_count;
	__u32 test_count;
	struct {
		__u16 offset;
		__u16 base;
	} dynamic[TRACEPOINT_MAX_DYNAMIC];
	__u16 strings[TRACEPOINT_MAX_STRINGS];
	struct filter_test tests[FILTER_MAX_TESTS];
};

/* ---- The task filter: a byte of marks for each tid ---- */

enum task_mark {
	MARK_THREAD = 1,  /* The tasks that this thread makes will match too. */
	MARK_PROCESS = 2, /* So do the children that it made before the start. */
	MARK_CGROUP = 4,  /* The task matches only while it is in one of the filter's cgroups. */
	MARK_MATCHES = MARK_THREAD | MARK_PROCESS | MARK_CGROUP,
	MARK_SHOWN = 8, /* The task has matched at some time, so it is never hidden. */
};

#define MARKS_PER_PAGE 4096
#define MARK_PAGES 1024
#define TASK_FILTER_MAX_NAMES 8

enum task_key_kind {
	TASK_KEY_TID,
	TASK_KEY_PID,
	TASK_KEY_CGROUP,
	TASK_KEY_CPU_CGROUP /* The id is that of a cgroup of v1's cpu controller. */
};

struct task_key {
	__u64 id;
	__u64 kind;
};
