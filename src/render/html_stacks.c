#include "render/html_stacks.h"

#include "base/array.h"
#include "render/stack_text.h"

enum {
	FRAMES_IN_LINE = 4,
	USUAL_NODES = 16384
};

void html_stack(struct html *html, const char *key, const struct profile *profile, struct outer_stack part)
{
	struct json *json = &html->json;

	if (!part.stack)
		return;

	size_t end = MIN(part.stack->depth, part.first + html_room(html, 4 * (size_t)STACK_DEPTH_LIMIT));

	json_begin_object(json, key);
	html_text(html, "line", stack_line_of_application(profile, part, FRAMES_IN_LINE).text);
	json_begin_array(json, "frames");
	for (size_t i = part.first; i < end; i++) {
		const struct interned_frame *frame = profile_frame(profile, part.stack, i);
		struct source_line line = profile_line(part.stack, i);

		json_begin_array(json, NULL);
		html_name(html, NULL, profile_text(profile, frame->name));
		html_name(html, NULL,
			  basename(profile_text(profile, line.source ? line.source : frame->file)));
		/* An outer part stands for many stacks, whose lines differ. */
		json_uint(json, NULL, part.first ? 0 : line.line);
		json_end_array(json);
	}
	json_end_array(json);
	json_uint(json, "hidden", part.stack->depth - end);
	json_end_object(json);
}

static uint64_t width_of(const struct tree_node *node)
{
	return node->ns[0] + node->ns[1];
}

static int compare_widths(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}

/* Returns the width of the widest node that there is no room for. `widths` has a place for each node. */
static uint64_t widest_hidden(const struct stack_tree *tree, size_t room, uint64_t *widths)
{
	if (tree->count <= room)
		return 0;
	for (size_t i = 0; i < tree->count; i++)
		widths[i] = width_of(&tree->nodes[i]);
	qsort(widths, tree->count, sizeof(*widths), compare_widths);
	return widths[room];
}

void html_flame_graph(struct html *html, const char *key, const struct stack_tree *tree, size_t sums)
{
	SCOPED(free) uint64_t *numbers = calloc(tree->count + 1, sizeof(*numbers));
	struct json *json = &html->json;
	size_t shown = 0;

	html->report->scope.model->out_of_memory |= !numbers;
	if (!numbers || !tree->count)
		return;

	uint64_t hidden_width = widest_hidden(tree, html_room(html, USUAL_NODES), numbers);

	json_begin_object(json, key);
	json_begin_array(json, "nodes");
	for (size_t i = 0; i < tree->count; i++) {
		const struct tree_node *node = &tree->nodes[i];

		if (i != TREE_ROOT && width_of(node) <= hidden_width)
			continue;
		numbers[i] = shown++;
		json_begin_array(json, NULL);
		json_uint(json, NULL, numbers[node->parent]);
		html_name(html, NULL, i == TREE_ROOT ? "all" : string_pool_get(&tree->names, node->name));
		json_uint(json, NULL, i == TREE_ROOT ? FRAME_REMARK : node->kind);
		for (size_t sum = 0; sum < sums; sum++)
			json_uint(json, NULL, node->ns[sum]);
		json_end_array(json);
	}
	json_end_array(json);
	json_uint(json, "hidden", hidden_width ? tree->count - shown : 0);
	json_uint(json, "hidden_ns", hidden_width);
	json_end_object(json);
}
