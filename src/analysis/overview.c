#include "analysis/overview.h"

#include <errno.h>

static int begin(void *context, struct report *report, struct schedscope_error *err)
{
	struct overview *overview = context;

	report->options.for_page = true;

	int rc = why_analysis.begin(&overview->why, report, err);

	if (rc == 0 && scope_has(&report->scope, FEATURE_ANY_STACKS))
		rc = stacks_analysis.begin(&overview->stacks, report, err);
	if (rc == 0 && !report->at)
		rc = path_analysis.begin(&overview->path, report, err);
	heat_map_begin(&overview->heat_map, &overview->why.waits);
	worst_timelines_begin(&overview->worst, &overview->why.waits);
	return rc;
}

static void add_stack(struct stack_tree *tree, const struct profile *profile,
		      const struct profile_stack *stack, uint64_t ns)
{
	uint32_t thread =
		stack_tree_child(tree, TREE_ROOT, profile_text(profile, stack->label), FRAME_REMARK);

	stack_tree_add(tree, stack_tree_descend(tree, thread, profile, stack, true), 0, ns);
}

static void grow_trees(struct overview *overview, struct model *model)
{
	const struct profile *profile = &overview->stacks.profile;
	const struct waits *waits = &overview->why.waits;

	for (size_t i = 0; i < profile->stack_count; i++) {
		const struct profile_stack *stack = profile->stacks[i];

		if (stack->kind != STACK_WAKER)
			add_stack(&overview->trees[stack->kind == STACK_CPU ? TREE_ON_CPU : TREE_OFF_CPU],
				  profile, stack, stack->ns);
	}
	for (uint32_t id = 1; id < waits->accounts.count; id++) {
		const struct account *account = account_at(&waits->accounts, id);

		if (account->ns && account->key.stack && account->key.stack->kind == STACK_OFF_CPU &&
		    !findings_is_idle(&waits->accounts, account))
			add_stack(&overview->trees[TREE_OFF_CPU_NOT_IDLE], &waits->stack_log.profile,
				  account->key.stack, account->ns);
	}
	for (size_t i = 0; i < OVERVIEW_TREES; i++)
		model->out_of_memory |= overview->trees[i].out_of_memory;
}

/* Threads that were there all along, as a server's are, have no end that a path could explain. */
static int finish_path(struct overview *overview, struct report *report, struct schedscope_error *err)
{
	const struct path_result *path = &overview->path;
	int rc = path_analysis.finish(&overview->path, report, err);

	overview->has_path =
		rc == 0 && path->sums.part_count &&
		(path->subject == PATH_OF_COMMAND || path->candidates == 1 || !path->is_unfinished);
	return rc == -ENODATA ? 0 : rc;
}

static int finish(void *context, struct report *report, struct schedscope_error *err)
{
	struct overview *overview = context;
	const struct why_result *why = &overview->why;
	struct model *model = report->scope.model;

	worst_timelines_stop(&overview->worst);

	/* The losses and the match of threads that the report ends up with are those of the last to finish.
	 */
	int rc = overview->stacks.report ? stacks_analysis.finish(&overview->stacks, report, err) : 0;

	if (rc == 0 && !report->at)
		rc = finish_path(overview, report, err);
	if (rc == 0)
		rc = why_analysis.finish(&overview->why, report, err);
	if (rc < 0 || model->out_of_memory)
		return rc;
	overview->timelines = calloc(why->shown_count + 1, sizeof(const struct wait_timeline *));
	model->out_of_memory |= !overview->timelines;
	for (size_t i = 0; overview->timelines && i < why->shown_count; i++)
		overview->timelines[i] = worst_timelines_get(&overview->worst, why->shown[i]->worst_account);
	process_budgets_make(&overview->budgets, &why->waits, &why->findings);
	heat_map_cover(&overview->heat_map, report->duration);
	grow_trees(overview, model);
	return 0;
}

static void add_to_baseline(void *context, struct baseline *baseline)
{
	why_analysis.add_to_baseline(&((struct overview *)context)->why, baseline);
}

static void release(void *context)
{
	struct overview *overview = context;

	for (size_t i = 0; i < OVERVIEW_TREES; i++)
		stack_tree_release(&overview->trees[i]);
	free(overview->timelines);
	worst_timelines_release(&overview->worst);
	process_budgets_release(&overview->budgets);
	path_analysis.release(&overview->path);
	stacks_analysis.release(&overview->stacks);
	why_analysis.release(&overview->why);
}

const struct analysis overview_analysis = {
	.result_size = sizeof(struct overview),
	.needs_scheduler = true,
	.uses_tracepoints = true,
	.reads_past_window = true,
	.begin = begin,
	.finish = finish,
	.add_to_baseline = add_to_baseline,
	.release = release,
};
