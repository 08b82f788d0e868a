#include "analysis/stack_tree.h"

#include "base/array.h"

uint32_t stack_tree_child(struct stack_tree *tree, uint32_t parent, const char *name, enum frame_kind kind)
{
	uint32_t id = string_pool_intern(&tree->names, name, strlen(name));
	uint64_t key = (uint64_t)parent << 32 | (uint64_t)id << 2 | kind;
	size_t node = (uintptr_t)map_get(&tree->children, key);

	if (node)
		return (uint32_t)node;
	node = MAX(tree->count, TREE_ROOT + 1);
	if (!id || !ARRAY_RESERVE(tree->nodes, tree->capacity, node + 1) ||
	    !map_put(&tree->children, key, (void *)(uintptr_t)node)) {
		tree->out_of_memory = true;
		return parent;
	}
	tree->nodes[node] = (struct tree_node){ .parent = parent, .name = id, .kind = kind };
	tree->count = node + 1;
	return (uint32_t)node;
}

uint32_t stack_tree_descend(struct stack_tree *tree, uint32_t parent, const struct profile *profile,
			    const struct profile_stack *stack, bool with_kernel)
{
	for (size_t depth = stack->depth; depth--;) {
		const struct interned_frame *frame = profile_frame(profile, stack, depth);
		enum frame_kind kind = profile_is_user_code(profile, frame) ? FRAME_OF_USER : FRAME_REMARK;

		if (with_kernel || !frame->is_kernel)
			parent = stack_tree_child(tree, parent, profile_text(profile, frame->name),
						  frame->is_kernel ? FRAME_OF_KERNEL : kind);
	}
	return parent;
}

void stack_tree_add(struct stack_tree *tree, uint32_t node, size_t sum, uint64_t ns)
{
	if (!tree->count)
		return;
	for (; node != TREE_ROOT; node = tree->nodes[node].parent)
		tree->nodes[node].ns[sum] += ns;
	tree->nodes[TREE_ROOT].ns[sum] += ns;
}

void stack_tree_release(struct stack_tree *tree)
{
	string_pool_release(&tree->names);
	map_release(&tree->children, NULL);
	free(tree->nodes);
}
