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

/* Returns false when out of memory. */
static bool add_line(struct stacks_result *result, const struct profile_stack *entry,
		     const struct stack *stack, uint64_t ns)
{
	size_t depth = self_depth(&result->profile, entry);
	const struct stack_frame *frame = &stack->frames[depth];

	if (!frame->source || !frame->line)
		return true;

	struct line_sum line = { entry->frames[depth], stack->kind,
				 string_pool_find(&result->profile.strings, frame->source,
						  strlen(frame->source)),
				 frame->line, 0 };

	if (!ARRAY_RESERVE(result->lines, result->line_capacity, result->line_count + 1))
		return false;

	uint32_t id = frame_table_add_stack(
		&result->line_ids, (uint32_t[]){ line.function, line.kind, line.source, line.line }, 4);

	if (id > result->line_count)
		result->lines[result->line_count++] = line;
	if (id)
		result->lines[id - 1].ns += ns;
	return id;
}

static void add_stack(struct stacks_result *result, const struct event *event, const struct task *task)
{
	const struct report_options *options = &result->report->options;
	const struct scope *scope = &result->report->scope;
	uint64_t ns = stack_ns_within(event->stack, scope->window);
	const char *name = profile_label(event, task);
	struct label group;

	if (!ns || !scope_includes_stack(scope, event->stack, task))
		return;
	if (task && options->has_grouping && options->grouping != BY_COMM) {
		struct identity who = identity_of(task);

		group = label_group(scope->model, options->grouping, &who);
		name = group.text;
	}

	const struct profile_stack *entry = profile_add(&result->profile, event->stack, name, ns);

	scope->model->out_of_memory |= !entry || !add_line(result, entry, event->stack, ns);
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

/* Frames with one name, file and source are one function. Returns false when out of memory. */
static bool find_functions(struct stacks_result *result)
{
	const struct profile *profile = &result->profile;
	size_t count = frame_table_count(&profile->frames);
	SCOPED(free) uint32_t *firsts = calloc(count + 1, sizeof(*firsts));
	struct frame_table functions = { 0 };
	bool ok = firsts && (result->sources = calloc(count + 1, sizeof(uint32_t))) &&
		  (result->function_of = calloc(count + 1, sizeof(uint32_t)));

	for (size_t i = 0; ok && i < profile->stack_count; i++)
		for (size_t depth = 0; depth < profile->stacks[i]->depth; depth++)
			if (profile_line(profile->stacks[i], depth).source)
				result->sources[profile->stacks[i]->frames[depth]] =
					profile_line(profile->stacks[i], depth).source;
	for (uint32_t id = 1; ok && id <= count; id++) {
		struct interned_frame key = *frame_table_get(&profile->frames, id);

		key.source = result->sources[id];
		key.address = key.source ? 0 : key.address;

		uint32_t function = frame_table_add(&functions, &key);

		ok = function;
		firsts[function] = firsts[function] ? firsts[function] : id;
		result->function_of[id] = firsts[function];
	}
	frame_table_release(&functions);
	return ok;
}

static int compare_lines(const void *left, const void *right, void *by_time)
{
	const struct line_sum *a = left, *b = right;

	if (a->kind != b->kind)
		return COMPARE(a->kind, b->kind);
	if (a->function != b->function)
		return COMPARE(a->function, b->function);
	if (by_time && a->ns != b->ns)
		return COMPARE(b->ns, a->ns);
	return a->source != b->source ? COMPARE(a->source, b->source) : COMPARE(a->line, b->line);
}

/* Leaves each function's lines together, each once, and the largest first. */
static void rank_lines(struct stacks_result *result)
{
	struct line_sum *lines = result->lines;
	size_t kept = 0;

	if (!result->line_count)
		return;
	for (size_t i = 0; i < result->line_count; i++)
		lines[i].function = result->function_of[lines[i].function];
	qsort_r(lines, result->line_count, sizeof(*lines), compare_lines, NULL);
	for (size_t i = 0; i < result->line_count; i++) {
		if (kept && !compare_lines(&lines[kept - 1], &lines[i], NULL))
			lines[kept - 1].ns += lines[i].ns;
		else
			lines[kept++] = lines[i];
	}
	result->line_count = kept;
	qsort_r(lines, kept, sizeof(*lines), compare_lines, result);
}

static void rank_functions(struct stacks_result *result, enum stack_kind kind, size_t limit)
{
	const struct profile *profile = &result->profile;
	struct stack_ranking *ranking = &result->kinds[kind];
	struct function_sums *by_frame = ranking->functions;
	size_t with_self_time = 0;

	for (size_t i = 0; i < ranking->stack_count; i++) {
		const struct profile_stack *stack = ranking->stacks[i];

		by_frame[result->function_of[stack->frames[self_depth(profile, stack)]]].self_ns += stack->ns;
		for (size_t depth = 0; depth < stack->depth; depth++) {
			struct function_sums *function = &by_frame[result->function_of[stack->frames[depth]]];

			function->frame = profile_frame(profile, stack, depth);
			function->source = result->sources[stack->frames[depth]];
			function->total_ns += function->last_seen_in == stack ? 0 : stack->ns;
			function->last_seen_in = stack;
		}
	}
	for (size_t i = 0; i < result->line_count; i++) {
		struct function_sums *function = &by_frame[result->lines[i].function];

		if (result->lines[i].kind == kind && !function->line_count++)
			function->lines = &result->lines[i];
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
	rank_functions(result, kind, report_row_limit(result->report, USUAL_FUNCTIONS));
	return true;
}

static int finish(void *context, struct report *report, struct schedscope_error *err)
{
	struct stacks_result *result = context;

	if (!find_functions(result)) {
		report->scope.model->out_of_memory = true;
		return 0;
	}
	rank_lines(result);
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
	free(result->lines);
	free(result->sources);
	free(result->function_of);
	frame_table_release(&result->line_ids);
	profile_release(&result->profile);
}

const struct analysis stacks_analysis = {
	.result_size = sizeof(struct stacks_result),
	.reads_past_window = true,
	.begin = begin,
	.finish = finish,
	.release = release,
};
