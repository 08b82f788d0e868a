/* Stacks, summed: each distinct one once, with its samples and its time. */
#pragma once

#include "analysis/stack_counts.h"
#include "event/stack.h"
#include "model/model.h"

/* Text is in the profile's pool. */
struct profile_frame {
	uint32_t name;
	uint32_t file;
	uint32_t build_id;
	uint64_t address;
	bool is_kernel;
};

struct profile_stack {
	enum stack_kind kind;
	uint32_t label;	  /* Whose it is. */
	uint32_t process; /* These three are 0 unless given. */
	uint32_t cgroup;
	int32_t pid;
	uint64_t samples;
	uint64_t ns;
	size_t depth;
	uint32_t frames[]; /* Indexes, innermost first. */
};

/* A zeroed struct is empty. */
struct profile {
	struct string_pool strings;
	struct string_pool frame_keys; /* An id is one more than the index, as for stacks. */
	struct profile_frame *frames;
	size_t frame_capacity;
	struct string_pool stack_keys;
	struct profile_stack **stacks;
	size_t stack_count;
	size_t stack_capacity;
	struct stack_counts counts[STACK_KIND_COUNT];
	uint64_t ns[STACK_KIND_COUNT];
	uint64_t frames_in_stacks;
};

/* Only `thread` is needed. */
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

/* Roughly, in bytes. */
uint64_t profile_size(const struct profile *profile);

/* Returns the name that a stack goes under by default. `task` is as the model gives it. */
const char *profile_label(const struct event *event, const struct task *task);

static inline const char *profile_text(const struct profile *profile, uint32_t id)
{
	return string_pool_get(&profile->strings, id);
}

static inline const struct profile_frame *profile_frame(const struct profile *profile,
							const struct profile_stack *stack, size_t depth)
{
	return &profile->frames[stack->frames[depth]];
}

/* No stack can be added afterwards. */
void profile_sort(struct profile *profile, int (*compare)(const void *a, const void *b, void *profile));

void profile_release(struct profile *profile);
