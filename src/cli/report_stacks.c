/* schedscope report stacks */
#include <string.h>

#include "base/array.h"
#include "cli/report.h"
#include "render/stack_text.h"

enum {
	USUAL_FUNCTIONS = 10,
	USUAL_STACKS = 5,
	FRAMES_SHOWN = 12
};

struct stacks_report {
	struct report *report;
	struct profile profile;
	struct losses losses;
};

struct function {
	const struct profile_frame *frame;
	uint64_t self_ns;
	uint64_t total_ns;
	const struct profile_stack *last_seen_in; /* A function that recurses counts once. */
};

static const char *const headings[STACK_KIND_COUNT] = { "On CPU", "Blocked", "Blocked, by what ended it" };

/* This report reads past the window, so gaps are clipped at its end. */
static void on_span(void *context, const struct state_span *span)
{
	struct stacks_report *stacks = context;
	const struct scope *scope = &stacks->report->scope;
	struct state_span clipped = *span;

	clipped.end = MIN(span->end, scope->window.to);
	if (span->start < scope->window.to)
		losses_screen_span(&stacks->losses, scope, &clipped);
}

/* A waker's stack is chosen and named by the waker in the flame graph, but here a filter means the sleeper.
 */
static void on_event(void *context, const struct event *event, struct task *task)
{
	struct stacks_report *stacks = context;
	struct report *report = stacks->report;
	struct scope *scope = &report->scope;

	if (event->time <= scope->window.to)
		losses_note_event(&stacks->losses, scope, event);
	uint64_t ns = event->kind == EVENT_STACK ? stack_ns_within(event->stack, scope->window) : 0;

	if (!ns)
		return;

	const struct task *subject =
		event->stack->kind == STACK_WAKER ? model_find_task(scope->model, event->stack->wakee) : task;
	struct identity who = subject ? identity_of(subject) : (struct identity){ 0 };
	struct label label;

	if (!scope_includes(scope, &who))
		return;
	if (task && report->has_grouping && report->grouping != BY_COMM)
		label = label_group(report, identity_of(task));
	else
		snprintf(label.text, sizeof(label.text), "%s", profile_label(event, task));
	scope->model->out_of_memory |= !profile_add(&stacks->profile, event->stack, label.text, ns);
}

static int compare_functions(const void *left, const void *right)
{
	const struct function *a = left, *b = right;

	return a->self_ns != b->self_ns ? COMPARE(b->self_ns, a->self_ns) : COMPARE(b->total_ns, a->total_ns);
}

static int compare_stacks(const void *left, const void *right, void *unused)
{
	const struct profile_stack *const *a = left, *const *b = right;

	return COMPARE((*b)->ns, (*a)->ns);
}

/* Every block ends in the kernel and every waker in one function, so theirs is the innermost user frame. */
static size_t own_depth(const struct profile *profile, const struct profile_stack *stack)
{
	for (size_t i = 0; stack->kind != STACK_CPU && i < stack->depth; i++) {
		const struct profile_frame *frame = profile_frame(profile, stack, i);

		if (!frame->is_kernel && *profile_text(profile, frame->file))
			return i;
	}
	return 0;
}

/* `functions` has room for every frame. Returns how many have any time; they come first. */
static size_t sum_functions(const struct profile *profile, enum stack_kind kind, struct function *functions)
{
	size_t count = 0;

	memset(functions, 0, profile->frame_keys.count * sizeof(*functions));
	for (size_t i = 0; i < profile->stack_count; i++) {
		const struct profile_stack *stack = profile->stacks[i];

		if (stack->kind != kind)
			continue;
		functions[stack->frames[own_depth(profile, stack)]].self_ns += stack->ns;
		for (size_t depth = 0; depth < stack->depth; depth++) {
			struct function *function = &functions[stack->frames[depth]];

			function->frame = profile_frame(profile, stack, depth);
			function->total_ns += function->last_seen_in == stack ? 0 : stack->ns;
			function->last_seen_in = stack;
		}
	}
	for (size_t i = 0; i < profile->frame_keys.count; i++)
		if (functions[i].frame)
			functions[count++] = functions[i];
	qsort(functions, count, sizeof(*functions), compare_functions);
	return count;
}

static void json_kind(struct json *json, const struct profile *profile, enum stack_kind kind,
		      struct function *functions)
{
	size_t count = sum_functions(profile, kind, functions);

	json_begin_object(json, stack_kind_names[kind]);
	json_uint(json, "samples", profile->counts[kind].all);
	json_uint(json, "whole", profile->counts[kind].by_ending[ENDING_WHOLE]);
	json_uint(json, "ns", profile->ns[kind]);
	json_begin_array(json, "functions");
	for (const struct function *function = functions; function < functions + count; function++) {
		json_begin_object(json, NULL);
		json_string(json, "name", profile_text(profile, function->frame->name));
		json_string(json, "file", profile_text(profile, function->frame->file));
		json_string(json, "build_id", profile_text(profile, function->frame->build_id));
		json_uint(json, "self_ns", function->self_ns);
		json_uint(json, "total_ns", function->total_ns);
		json_end_object(json);
	}
	json_end_array(json);
	json_begin_array(json, "stacks");
	for (size_t i = 0; i < profile->stack_count; i++) {
		const struct profile_stack *stack = profile->stacks[i];

		if (stack->kind != kind)
			continue;
		json_begin_object(json, NULL);
		json_string(json, "of", profile_text(profile, stack->label));
		json_uint(json, "samples", stack->samples);
		json_uint(json, "ns", stack->ns);
		json_stack(json, "frames", profile, stack);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

static void print_kind(const struct report *report, const struct profile *profile, enum stack_kind kind,
		       struct function *functions)
{
	struct table table = { .out = stdout, .alignment = "rrrll", .flexible = 3 };
	size_t count = sum_functions(profile, kind, functions), left = report_row_limit(report, USUAL_STACKS);
	size_t hidden_functions = 0, hidden_stacks = 0;
	uint64_t whole = profile->ns[kind];

	print_wrapped("%s: %s in %s.", headings[kind], units_duration(whole).text,
		      stack_counts_line(&profile->counts[kind]).text);
	if (count)
		table_add_headings(&table, "SELF,TIME,TOTAL,FUNCTION,FILE");
	for (size_t i = 0; i < count && functions[i].self_ns; i++) {
		if (i >= report_row_limit(report, USUAL_FUNCTIONS)) {
			hidden_functions++;
			continue;
		}
		table_add(&table, "%.1f%%", percent(functions[i].self_ns, whole));
		table_add(&table, "%s", units_duration(functions[i].self_ns).text);
		table_add(&table, "%.1f%%", percent(functions[i].total_ns, whole));
		table_add(&table, "%s", profile_text(profile, functions[i].frame->name));
		table_add(&table, "%.24s", basename(profile_text(profile, functions[i].frame->file)));
	}
	table_print(&table);
	for (size_t i = 0; i < profile->stack_count; i++) {
		const struct profile_stack *stack = profile->stacks[i];

		hidden_stacks += stack->kind == kind && !left;
		if (stack->kind != kind || !left)
			continue;
		left--;
		print_wrapped("%.1f%%, %s, of %s:", percent(stack->ns, whole), units_duration(stack->ns).text,
			      profile_text(profile, stack->label));
		print_wrapped("    %s", stack_line(profile, stack, FRAMES_SHOWN).text);
	}
	if (hidden_functions || hidden_stacks)
		print_wrapped("(Hidden without --all: functions, %s; stacks, %s.)",
			      units_count(hidden_functions).text, units_count(hidden_stacks).text);
	putchar('\n');
}

static int run(struct stacks_report *stacks)
{
	struct report *report = stacks->report;
	struct json json;

	if (!report_open(report))
		return EXIT_FAILURE;
	if (!scope_has(&report->scope, FEATURE_ANY_STACKS)) {
		ui_error("%s has no stacks; record them with 'schedscope record --stacks cpu,offcpu'",
			 report->path);
		return EXIT_FAILURE;
	}
	model_observe(&report->model,
		      &(struct observer){ .on_span = on_span, .on_event = on_event, .context = stacks });
	report->reads_past_window = true;
	if (!report_read(report) ||
	    !report_check(report, &(struct thread_table){ .count = stacks->profile.stack_count }))
		return EXIT_FAILURE;

	SCOPED(free)
	struct function *functions = calloc(stacks->profile.frame_keys.count + 1, sizeof(*functions));

	if (!functions)
		return ui_error("out of memory"), EXIT_FAILURE;
	profile_sort(&stacks->profile, compare_stacks);
	if (report->json)
		report_json_begin(report, &json, &stacks->losses);
	for (enum stack_kind kind = 0; kind < STACK_KIND_COUNT; kind++) {
		if (scope_has(&report->scope, FEATURE_STACKS(kind)) && report->json)
			json_kind(&json, &stacks->profile, kind, functions);
		else if (scope_has(&report->scope, FEATURE_STACKS(kind)))
			print_kind(report, &stacks->profile, kind, functions);
	}
	if (report->json) {
		report_json_end(&json);
		return EXIT_SUCCESS;
	}
	report_print_notes(report, &stacks->losses);
	print_command("Next: schedscope export %s -o flames.svg", shell_quote(report->path).text);
	return EXIT_SUCCESS;
}

int report_stacks(struct report *report)
{
	struct stacks_report stacks = { .report = report };
	int status = run(&stacks);

	profile_release(&stacks.profile);
	return status;
}
