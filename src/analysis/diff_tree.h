/* The rows of a comparison as a tree of thread names, causes and frames, for a differential flame graph. */
#pragma once

#include "analysis/diff_result.h"
#include "analysis/stack_tree.h"

/*
 * Fills a zeroed tree with all that is not idle. A node's first two sums are its time for each second of the
 * two traces. The other two are the part of those that is in changes beyond noise.
 */
void diff_tree_grow(struct stack_tree *tree, const struct diff_result *diff);
