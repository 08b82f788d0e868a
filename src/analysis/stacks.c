#include "analysis/stacks.h"

#include "analysis/labels.h"
#include "base/array.h"
#include "base/error.h"

enum {
	USUAL_FUNCTIONS = 10,
	USUAL_STACKS = 5
};

/* This analysis reads past the window, so it clips gaps at the window's end. */
static void on_span(void *context, const struct state_span *span)
{
	struct report *report = ((struct stacks_result *)context)->report;
	struct state_span clipped = *span;

	clipped.end = MIN(span->end, report->scope.window.to);
	if (span->start < report->scope.window.to)
		losses_screen_span(&report->losses, &report->scope, &clipped);
}

/* A waker's stack is named after the waker, but the scope's filters apply to the thread that it woke. */
static bool is_in_scope(const struct scope *scope, const struct stack *stack, const struct task *task)
{
	const struct task *subject =
		stack->kind == STACK_WAKER ? model_find_task(scope->model, stack->wakee) : task;
	struct identity who = subject ? identity_of(subject) : (struct identity){ 0 };

	return scope_includes(scope, &who);
}

static void add_stack(struct stacks_result *result, const struct event *event, const struct task *task)
{
	const struct report_options *options = &result->report->options;
	const struct scope *scope = &result->report->scope;
	uint64_t ns = stack_ns_within(event->stack, scope->window);
	const char *name = profile_label(event, task);
	struct label group;

	if (!ns || !is_in_scope(scope, event->stack, task))
		return;
	if (task && options->has_grouping && options->grouping != BY_COMM) {
		struct identity who = identity_of(task);

		group = label_group(scope->model, options->grouping, &who);
		name = group.text;
	}
	scope->model->out_of_memory |= !profile_add(&result->profile, event->stack, name, ns);
}

static void on_event(void *context, const struct event *event, struct task *task)
{
	struct stacks_result *result = context;
	struct report *report = result->report;

	if (event->time <= report->scope.window.to)
		losses_note_event(&report->losses, &report->scope, event);
	if (event->kind == EVENT_STACK)
		add_stack(result, event, task);
}

static int begin(void *context, struct report *report, struct schedscope_error *err)
{
	struct stacks_result *result = context;

	if (!scope_has(&report->scope, FEATURE_ANY_STACKS))
		return error_set(err, -ENODATA,
				 "%s has no stacks; record them with 'schedscope record --stacks cpu,offcpu'",
				 report->path);
	result->report = report;
	model_observe(report->scope.model,
		      &(struct observer){ .on_span = on_span, .on_event = on_event, .context = result });
	return 0;
}

static int compare_functions(const void *left, const void *right)
{
	const struct function_sums *a = left, *b = right;

	return a->self_ns != b->self_ns ? COMPARE(b->self_ns, a->self_ns) : COMPARE(b->total_ns, a->total_ns);
}

static int compare_stacks(const void *left, const void *right, void *unused)
{
	const struct profile_stack *const *a = left, *const *b = right;

	return COMPARE((*b)->ns, (*a)->ns);
}

/*
 * Returns the depth of the frame that gets a stack's self time. All off-CPU stacks end in the scheduler and
 * all wakers' in one function, so theirs goes to the innermost frame of user code.
 */
static size_t self_depth(const struct profile *profile, const struct profile_stack *stack)
{
	for (size_t depth = 0; stack->kind != STACK_CPU && depth < stack->depth; depth++)
		if (profile_is_user_code(profile, profile_frame(profile, stack, depth)))
			return depth;
	return 0;
}

static void rank_functions(struct stack_ranking *ranking, const struct profile *profile, size_t limit)
{
	struct function_sums *by_frame = ranking->functions;
	size_t with_self_time = 0;

	for (size_t i = 0; i < ranking->stack_count; i++) {
		const struct profile_stack *stack = ranking->stacks[i];

		by_frame[stack->frames[self_depth(profile, stack)]].self_ns += stack->ns;
		for (size_t depth = 0; depth < stack->depth; depth++) {
			struct function_sums *function = &by_frame[stack->frames[depth]];

			function->frame = profile_frame(profile, stack, depth);
			function->total_ns += function->last_seen_in == stack ? 0 : stack->ns;
			function->last_seen_in = stack;
		}
	}
	for (size_t id = 1; id <= frame_table_count(&profile->frames); id++) {
		with_self_time += by_frame[id].self_ns > 0;
		if (by_frame[id].frame)
			ranking->functions[ranking->function_count++] = by_frame[id];
	}
	qsort(ranking->functions, ranking->function_count, sizeof(*ranking->functions), compare_functions);
	ranking->functions_shown = MIN(with_self_time, limit);
	ranking->functions_hidden = with_self_time - ranking->functions_shown;
}

/* Takes a profile whose stacks are sorted. Returns false when out of memory. */
static bool rank_kind(struct stacks_result *result, enum stack_kind kind)
{
	const struct profile *profile = &result->profile;
	struct stack_ranking *ranking = &result->kinds[kind];

	*ranking = (struct stack_ranking){ .is_recorded = true };
	ranking->stacks = calloc(profile->stack_count + 1, sizeof(const struct profile_stack *));
	ranking->functions = calloc(frame_table_count(&profile->frames) + 1, sizeof(*ranking->functions));
	if (!ranking->stacks || !ranking->functions)
		return false;
	for (size_t i = 0; i < profile->stack_count; i++)
		if (profile->stacks[i]->kind == kind)
			ranking->stacks[ranking->stack_count++] = profile->stacks[i];
	ranking->stacks_shown = MIN(ranking->stack_count, report_row_limit(result->report, USUAL_STACKS));
	rank_functions(ranking, profile, report_row_limit(result->report, USUAL_FUNCTIONS));
	return true;
}

static int finish(void *context, struct report *report, struct schedscope_error *err)
{
	struct stacks_result *result = context;

	profile_sort(&result->profile, compare_stacks);
	for (enum stack_kind kind = 0; kind < STACK_KIND_COUNT; kind++)
		if (scope_has(&report->scope, FEATURE_STACKS(kind)))
			report->scope.model->out_of_memory |= !rank_kind(result, kind);
	report->matches_no_thread = !result->profile.stack_count;
	return 0;
}

static void release(void *context)
{
	struct stacks_result *result = context;

	for (enum stack_kind kind = 0; kind < STACK_KIND_COUNT; kind++) {
		free(result->kinds[kind].functions);
		free(result->kinds[kind].stacks);
	}
	profile_release(&result->profile);
}

const struct analysis stacks_analysis = {
	.result_size = sizeof(struct stacks_result),
	.needs_scheduler = true,
	.reads_past_window = true,
	.begin = begin,
	.finish = finish,
	.release = release,
};
