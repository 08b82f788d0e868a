/* Stacks, summed: each distinct one once, with its samples and its time. */
#pragma once

#include "event/frame_table.h"
#include "model/model.h"
#include "profile/stack_counts.h"

/* Where a frame was in its source. What the samples of one stack disagree on is 0, or false. */
struct source_line {
	uint32_t source;
	uint32_t line;
	bool is_inlined;
};

/* Keeps what the two agree on. */
void source_line_merge(struct source_line *line, struct source_line other);

/* Whether stacks that differ only in their lines are summed apart. */
enum profile_lines {
	LINES_MERGED,
	LINES_APART,
	LINES_IN_NAMES /* They are apart, and a frame's name ends in " (file.c:12)". */
};

/* Its texts, and those of its frames, are ids in the profile's pool. */
struct profile_stack {
	enum stack_kind kind;
	uint32_t label;	  /* Names the thread, or the group of threads. */
	uint32_t process; /* These three are 0 unless given. */
	uint32_t cgroup;
	int32_t pid;
	uint64_t samples;
	uint64_t ns;
	struct source_line *lines; /* One for each frame, or NULL. */
	size_t depth;
	uint32_t frames[]; /* Ids in the frame table, innermost first. */
};

/* A zeroed struct is empty. */
struct profile {
	enum profile_lines lines;
	struct string_pool strings;
	struct frame_table frames;
	struct profile_stack **stacks; /* In the order of their ids, until they are sorted. */
	size_t stack_count;
	size_t stack_capacity;
	struct stack_counts counts[STACK_KIND_COUNT];
	uint64_t ns[STACK_KIND_COUNT];
	uint64_t frames_in_stacks;
	uint64_t lines_in_stacks;
};

/* Says whose a stack is. Only `thread` must be set. */
struct profile_owner {
	const char *thread;
	const char *process;
	const char *cgroup;
	int32_t pid;
};

/* These count `ns` of the stack's time. They return NULL when out of memory. */
struct profile_stack *profile_add_owned(struct profile *profile, const struct stack *stack,
					struct profile_owner owner, uint64_t ns);
struct profile_stack *profile_add(struct profile *profile, const struct stack *stack, const char *label,
				  uint64_t ns);

/* Returns roughly how many bytes the profile takes. */
uint64_t profile_size(const struct profile *profile);

/* Returns the name that a stack goes under by default. `task` is as the model gives it. */
const char *profile_label(const struct event *event, const struct task *task);

static inline const char *profile_text(const struct profile *profile, uint32_t id)
{
	return string_pool_get(&profile->strings, id);
}

static inline const struct interned_frame *profile_frame(const struct profile *profile,
							 const struct profile_stack *stack, size_t depth)
{
	return frame_table_get(&profile->frames, stack->frames[depth]);
}

static inline struct source_line profile_line(const struct profile_stack *stack, size_t depth)
{
	return stack->lines ? stack->lines[depth] : (struct source_line){ 0 };
}

/* A frame with no file is only a remark, such as why the stack ends. */
static inline bool profile_is_user_code(const struct profile *profile, const struct interned_frame *frame)
{
	return !frame->is_kernel && *profile_text(profile, frame->file);
}

/* Returns a stack's weight in a flame graph: samples on CPU, and otherwise microseconds. */
uint64_t profile_weight(const struct profile_stack *stack);

/* Orders two stacks by their labels and then their frames' names, outermost first. */
int profile_compare_names(const void *left, const void *right, void *context);

/* `compare` gets pointers into `stacks`. No stack can be added afterwards. */
void profile_sort(struct profile *profile, int (*compare)(const void *a, const void *b, void *profile));

void profile_release(struct profile *profile);
