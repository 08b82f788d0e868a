#include "analysis/diff_tree.h"

#include "base/clock.h"

enum {
	SUM_OF_VARIANCE = 2 * DIFF_SIDES
};

_Static_assert(SUM_OF_VARIANCE + 1 == TREE_SUMS, "a node has room for these sums");

static void add_rate(struct stack_tree *tree, uint32_t node, const struct diff_row *row, enum diff_side side,
		     uint64_t rate)
{
	stack_tree_add(tree, node, side, rate);
	if (row->is_change || row->whole->is_change)
		stack_tree_add(tree, node, DIFF_SIDES + side, rate);
}

/*
 * Splits a row of running among the stacks, as its samples are. Were nothing changed, each sample would add
 * the product of the two traces' steps to the variance. The row's own node is measured, and so gets none.
 */
static void add_running(struct stack_tree *tree, uint32_t node, const struct diff_rows *rows,
			const struct diff_row *row)
{
	struct map stacks[DIFF_SIDES] = { 0 };
	double steps[DIFF_SIDES]; /* The rate that one sample stands for. */
	struct map_sum sum;

	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		uint64_t samples = diff_rows_have(rows, FEATURE_STACKS(STACK_CPU))
					   ? diff_rows_count_samples(&rows->traces[side]->why.waits.accounts,
								     row, &stacks[side])
					   : 0;

		steps[side] = (double)row->sides[side].rate / (double)MAX(samples, 1);
		if (!samples)
			add_rate(tree, node, row, side, row->sides[side].rate);
	}

	double product = steps[DIFF_BEFORE] / NS_PER_US * steps[DIFF_AFTER] / NS_PER_US;

	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		FOR_EACH_SUM(&stacks[side], sum) {
			uint32_t leaf = stack_tree_descend(tree, node,
							   &rows->traces[side]->why.waits.stack_log.profile,
							   (void *)(uintptr_t)sum.key, true);
			uint64_t variance =
				(uint64_t)MIN(product * (double)sum.amount, (double)(INT64_MAX / 2));

			add_rate(tree, leaf, row, side, (uint64_t)(steps[side] * (double)sum.amount));
			stack_tree_add(tree, leaf, SUM_OF_VARIANCE, variance);
			stack_tree_add(tree, node, SUM_OF_VARIANCE, -variance);
		}
		map_release(&stacks[side], NULL);
	}
}

static void add_row(struct stack_tree *tree, const struct diff_rows *rows, const struct diff_row *row)
{
	const struct profile *profile = &rows->traces[row->stack_side]->why.waits.stack_log.profile;
	bool is_for_cpu = cause_is_wait_for_cpu(row->key.cause) && row->key.cause != CAUSE_THROTTLED;
	char cause[32];

	/* Where the scheduler puts a thread moves its waiting between the causes of a wait for a CPU. */
	snprintf(cause, sizeof(cause), "[%s]", is_for_cpu ? "waiting for a CPU" : cause_name(row->key.cause));

	uint32_t thread = stack_tree_child(tree, TREE_ROOT, row->whole->comm.text, FRAME_REMARK);
	uint32_t node = stack_tree_child(tree, thread, cause, FRAME_REMARK);

	if (row->key.cause == CAUSE_RUNNING) {
		add_running(tree, node, rows, row);
		return;
	}
	/* Rows are matched without the kernel's frames, so those of one stack do not hold for the row. */
	if (row->stack)
		node = stack_tree_descend(tree, node, profile, row->stack, false);
	for (enum diff_side side = 0; side < DIFF_SIDES; side++)
		add_rate(tree, node, row, side, row->sides[side].rate);
}

void diff_tree_grow(struct stack_tree *tree, const struct diff_result *diff)
{
	for (size_t i = 0; i < diff->row_count; i++) {
		const struct diff_row *row = diff->rows[i];

		if (row->whole && (row->is_busy || row->is_change))
			add_row(tree, &diff->matched, row);
	}
}
