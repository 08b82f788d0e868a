/* Stacks and flame graphs, as a page's script takes them. */
#pragma once

#include "analysis/stack_tree.h"
#include "analysis/usual_stack.h"
#include "render/html.h"

/* Writes a stack's line as the text has it, and all its frames. Writes nothing for no stack. */
void html_stack(struct html *html, const char *key, const struct profile *profile, struct outer_stack part);

/* Writes the widest nodes of a tree, each with that many of its sums. Writes nothing for an empty tree. */
void html_flame_graph(struct html *html, const char *key, const struct stack_tree *tree, size_t sums);
