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
 * From `who` on, the kernel's record with our fields in place of its common ones. A pointer to a string is
 * replaced by a dynamic field's word. Records are padded to 8 bytes.
 */
struct tracepoint_record {
	__u64 time;
	__u32 who; /* The tid, and above it a record_context. */
	__u16 index;
	__u16 size; /* From `who` on. */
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

/* Added to the id of a 32-bit program's call, which would otherwise get the name of another call. */
#define SYSCALL_32_BIT (1 << 29)

/* The records that we build ourselves, after the common fields. */
struct syscall_fields {
	__s64 id;
	__u64 values[6]; /* The arguments, or the result. */
};

struct marker_fields {
	__s32 pid;
	__s32 own_pid; /* As the writer's namespace numbers it. */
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
	__u64 steps[256]; /* By character: the bits that it can lead to. */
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
	__u64 value; /* Like the field: moved to the top of the word, and then `sign` flipped. */
	__u64 sign;
	__u16 offset;
	__u16 size; /* For dynamic text, what its offset counts from. */
	__u8 source;
	__u8 comparison;
	__u8 next[2]; /* By outcome: a later test, FILTER_ACCEPT or FILTER_REJECT. */
};

/* Constant for each handler, so the verifier removes whatever its tracepoint does not need. */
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

/* ---- Chosen tasks: a byte of marks for each tid ---- */

enum task_mark {
	MARK_THREAD = 1,  /* It passes to the tasks that it makes. */
	MARK_PROCESS = 2, /* Also to those that it made before the start. */
	MARK_CGROUP = 4,  /* Only while it is in a chosen cgroup. */
	MARK_MATCHES = MARK_THREAD | MARK_PROCESS | MARK_CGROUP,
	MARK_SHOWN = 8, /* It has been chosen at some time. */
};

#define MARKS_PER_PAGE 4096
#define MARK_PAGES 1024
#define TASK_FILTER_MAX_NAMES 8

enum task_key_kind {
	TASK_KEY_TID,
	TASK_KEY_PID,
	TASK_KEY_CGROUP,
	TASK_KEY_CPU_CGROUP /* Of cgroup v1's cpu controller. */
};

struct task_key {
	__u64 id;
	__u64 kind;
};
