/* A call stack with its names, in one allocation. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KERNEL_FILE "[kernel]"
#define INTERRUPT_NAME "[interrupt]"

/* Traces store the numbers of these two. */
enum stack_kind {
	STACK_CPU,
	STACK_OFF_CPU,
	STACK_WAKER,
	STACK_KIND_COUNT
};

enum stack_ending {
	ENDING_WHOLE,
	ENDING_TOO_DEEP,
	ENDING_NO_TABLE,
	ENDING_NO_FILE,
	ENDING_NO_MEMORY,
	ENDING_NOT_CHOSEN,
	ENDING_COUNT
};

enum {
	STACK_DEPTH_LIMIT = 1200
};

struct stack_frame {
	const char *name;
	const char *file;     /* A path, a label such as KERNEL_FILE, or empty for a remark. */
	const char *build_id; /* In hex; can be empty. */
	uint64_t address;     /* The function's address in the file. */
	const char *source;   /* The source file, or NULL. */
	uint32_t line;	      /* 0 if unknown. */
	uint32_t ticket;      /* If it is not 0, a late_name may follow for this frame. */
	bool is_inlined;      /* The compiler put this function's code into the next frame's. */
};

static inline struct stack_frame frame_named(const char *name, const char *file)
{
	return (struct stack_frame){ .name = name, .file = file, .build_id = "" };
}

struct stack {
	uint64_t start; /* The sample's time, or when the sleep began. */
	uint64_t ns;	/* The time that the stack stands for; 0 until the model has timed the sleep. */
	int32_t pid;
	int32_t wakee;
	enum stack_kind kind;
	enum stack_ending ending; /* Unless the stack is whole, its outermost frame says so too. */
	bool io_wait;
	bool unfinished;      /* The thread was still blocked at the end. */
	const char *variable; /* The static variable that holds the futex that it slept on, or NULL. */
	size_t depth;
	struct stack_frame frames[]; /* Innermost first. */
};

/* "cpu", "offcpu" or "waker". */
extern const char *const stack_kind_names[STACK_KIND_COUNT];

/* "too deep" and the like. */
const char *stack_ending_name(enum stack_ending ending);

/* Copies `header`, and header->depth frames with their text. free() releases it. NULL: out of memory. */
struct stack *stack_new(const struct stack *header, const struct stack_frame *frames);

bool frame_is_kernel(const struct stack_frame *frame);
