/* The rows of a comparison as a tree of thread names, causes and frames, for a differential flame graph. */
#pragma once

#include "analysis/diff_result.h"
#include "analysis/stack_tree.h"

/*
 * Fills a zeroed tree with all that is not idle. A node's first two sums are its time for each second of the
 * two traces. The next two are the part of those that is in changes beyond noise. The last is
 * the variance that sampling gives their difference, in square microseconds.
 */
void diff_tree_grow(struct stack_tree *tree, const struct diff_result *diff);
