/* Stacks merged from their outermost frames in, as a flame graph shows them. */
#pragma once

#include "profile/profile.h"

enum frame_kind {
	FRAME_OF_USER,
	FRAME_OF_KERNEL,
	FRAME_REMARK /* It is no function, but names the thread or says something about the stack. */
};

enum {
	TREE_ROOT = 0,
	TREE_SUMS = 5 /* A comparison keeps several sums, of which the first two make the width. Others keep
			 one. */
};

/* A node comes after its parent, and its time includes that of its children. */
struct tree_node {
	uint32_t parent;
	uint32_t name; /* In the tree's pool. */
	enum frame_kind kind;
	uint64_t ns[TREE_SUMS];
};

/* A zeroed struct is empty, and lacks even the root. */
struct stack_tree {
	struct string_pool names;
	struct map children;
	struct tree_node *nodes;
	size_t count;
	size_t capacity;
	bool out_of_memory;
};

/* These two return the node at which a path ends that goes on from `parent`. */
uint32_t stack_tree_child(struct stack_tree *tree, uint32_t parent, const char *name, enum frame_kind kind);
uint32_t stack_tree_descend(struct stack_tree *tree, uint32_t parent, const struct profile *profile,
			    const struct profile_stack *stack, bool with_kernel);

/* Adds time to a node and to all that are above it. */
void stack_tree_add(struct stack_tree *tree, uint32_t node, size_t sum, uint64_t ns);

void stack_tree_release(struct stack_tree *tree);
