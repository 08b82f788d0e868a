/* What the handlers of probes share with user space. They are an object of their own, with its own ring. */
#pragma once

#include <linux/types.h>

#define PROBE_LIMIT 256
#define PROBE_SITE_LIMIT 2048
#define PROBE_ARGUMENTS 3
#define PROBE_RESULT PROBE_ARGUMENTS /* The index of the return value. */
#define PROBE_VALUES (PROBE_ARGUMENTS + 1)
#define PROBE_TEXT_SIZE 256

/* A site is one probed instruction. */
enum probe_site_kind {
	SITE_ENTRY,
	SITE_RETURN,
	SITE_JUMP,     /* A tail call to code that is not probed. */
	SITE_RETURNED, /* The instruction after a call, which is where such a tail call comes back. */
	SITE_BEGIN,    /* This and the next are a pair of USDT sites, or the ends of a kernel function. */
	SITE_END,
	SITE_MARKER
};

enum probe_site_flag {
	SITE_HAS_FRAME = 1, /* The position is that of a frame which lasts as long as the call. */
	SITE_IN_GO = 2,
	SITE_IN_KERNEL = 4,
	SITE_SEES_CALLERS = 8, /* The function has sites of the kind SITE_RETURNED. */
	SITE_MAY_STAY = 16     /* The jump is through a register, and can be that of a switch statement. */
};

enum probe_operand_kind {
	OPERAND_NONE,
	OPERAND_CONSTANT,
	OPERAND_REGISTER,
	OPERAND_MEMORY
};

/* A word is an index into the handler's context, which is struct pt_regs or a function's arguments. */
struct probe_operand {
	__s64 offset; /* It is the constant, or is added to the register. */
	__u8 kind;
	__u8 word;
	__u8 size;
	__u8 is_signed;
	__u8 is_text;
	__u8 has_length; /* The text is a Go string, whose length is in `length_word`. */
	__u8 length_word;
};

struct probe_site {
	__u16 probe;
	__u8 kind;
	__u8 flags;
	__u8 frame_word; /* The position is that register plus the offset. */
	__u8 target_word;
	__u8 texts;
	__s32 frame_offset;
	__u32 code_before; /* The function extends this far on each side of a jump. */
	__u32 code_after;
	struct probe_operand operands[PROBE_VALUES];
};

/* These take the place of a site's index. */
enum probe_note {
	NOTE_SWITCH =
		PROBE_SITE_LIMIT, /* The thread is leaving its CPU, and has left calls or a goroutine. */
	NOTE_LEFT_KERNEL,
	NOTE_GONE /* The thread has exited, or has run another program. */
};

/*
 * A position tells calls apart, and is lower for inner ones. It is the stack pointer at the entry, counted
 * from the top of the stack for a goroutine, whose stack can move.
 */
struct probe_hit {
	__u64 time;
	__u64 position;
	__u64 left;	 /* Calls at this position or below are no longer on the stack. It is 0 for none. */
	__u64 goroutine; /* It is 0 for none. */
	__u64 to_caller; /* The return address, less the address of the site. */
	__u32 tid;
	__u32 pid;
	__u32 site;
	__u8 after_loss; /* Earlier hits of this thread were dropped. */
	__u8 known;	 /* It has a bit for each value that could be read. */
	__u64 values[PROBE_VALUES];
	char texts[][PROBE_TEXT_SIZE]; /* There is one for each operand that is text, in their order. */
};

#define PROBE_HIT_SIZE(texts) (sizeof(struct probe_hit) + (texts) * (__u64)PROBE_TEXT_SIZE)

struct probe_shared {
	__u64 lost;
	__u8 is_on;
	__u8 is_off[PROBE_LIMIT];
	struct {
		_Alignas(64) __u64
			hits; /* Those of tasks that are not chosen count too, since they cost as much. */
	} counts[PROBE_LIMIT];
};

struct probe_settings {
	__s64 preempt_count_from_rq;
	__u32 hardirq_mask;
	__u32 our_pid;
	__u32 kernel_site; /* Each kernel function has its own copy of the programs. Its exit is the next
			      site. */
	__u8 has_task_filter;
	__u8 is_x86; /* Only there is the return address on the stack at a function's entry. */
	__u8 pc_word;
	__u8 sp_word;
	__u8 link_word;
	__u8 goroutine_word;
};
