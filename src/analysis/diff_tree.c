#include "analysis/diff_tree.h"

_Static_assert(TREE_SUMS == 2 * DIFF_SIDES, "each trace has a sum of all, and one of the changes");

static void add_rate(struct stack_tree *tree, uint32_t node, const struct diff_row *row, enum diff_side side,
		     uint64_t rate)
{
	stack_tree_add(tree, node, side, rate);
	if (row->is_change || row->whole->is_change)
		stack_tree_add(tree, node, DIFF_SIDES + side, rate);
}

/* Splits a row of running among the stacks, as its samples in that trace are. */
static void add_running(struct stack_tree *tree, uint32_t node, const struct diff_rows *rows,
			const struct diff_row *row, enum diff_side side)
{
	const struct waits *waits = &rows->traces[side]->why.waits;
	uint64_t rate = row->sides[side].rate, samples = 0;
	struct map stacks = { 0 };
	struct map_sum sum;

	if (diff_rows_have(rows, FEATURE_STACKS(STACK_CPU)))
		samples = diff_rows_count_samples(&waits->accounts, row, &stacks);
	if (!samples)
		add_rate(tree, node, row, side, rate);
	FOR_EACH_SUM(&stacks, sum)
		add_rate(tree,
			 stack_tree_descend(tree, node, &waits->stack_log.profile, (void *)(uintptr_t)sum.key,
					    true),
			 row, side, (uint64_t)((double)rate * (double)sum.amount / (double)MAX(samples, 1)));
	map_release(&stacks, NULL);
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

	/* Rows are matched without the kernel's frames, so those of a row's stack do not hold for all of it.
	 */
	if (row->stack && row->key.cause != CAUSE_RUNNING)
		node = stack_tree_descend(tree, node, profile, row->stack, false);
	for (enum diff_side side = 0; side < DIFF_SIDES; side++)
		if (row->key.cause == CAUSE_RUNNING)
			add_running(tree, node, rows, row, side);
		else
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
