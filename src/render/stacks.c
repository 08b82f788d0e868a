#include "render/stacks.h"

#include "render/open_line.h"
#include "render/report_text.h"
#include "render/stack_text.h"
#include "render/words.h"

enum {
	FRAMES_SHOWN = 12
};

static void json_lines(struct json *json, const struct profile *profile, const struct function_sums *function)
{
	json_string(json, "source", profile_text(profile, function->source));
	json_begin_array(json, "lines");
	for (size_t i = 0; i < function->line_count; i++) {
		json_begin_object(json, NULL);
		json_string(json, "source", profile_text(profile, function->lines[i].source));
		json_uint(json, "line", function->lines[i].line);
		json_uint(json, "self_ns", function->lines[i].ns);
		json_end_object(json);
	}
	json_end_array(json);
}

static void json_functions(struct json *json, const struct profile *profile,
			   const struct stack_ranking *ranking)
{
	json_begin_array(json, "functions");
	for (size_t i = 0; i < ranking->function_count; i++) {
		const struct function_sums *function = &ranking->functions[i];

		json_begin_object(json, NULL);
		json_string(json, "name", profile_text(profile, function->frame->name));
		json_string(json, "file", profile_text(profile, function->frame->file));
		json_string(json, "build_id", profile_text(profile, function->frame->build_id));
		json_uint(json, "self_ns", function->self_ns);
		json_uint(json, "total_ns", function->total_ns);
		json_lines(json, profile, function);
		json_end_object(json);
	}
	json_end_array(json);
}

static void json_stacks(struct json *json, const struct profile *profile, const struct stack_ranking *ranking)
{
	json_begin_array(json, "stacks");
	for (size_t i = 0; i < ranking->stack_count; i++) {
		const struct profile_stack *stack = ranking->stacks[i];

		json_begin_object(json, NULL);
		json_string(json, "of", profile_text(profile, stack->label));
		json_uint(json, "samples", stack->samples);
		json_uint(json, "ns", stack->ns);
		json_stack(json, "frames", profile, stack);
		json_stack_sources(json, profile, (struct outer_stack){ stack, 0 });
		json_end_object(json);
	}
	json_end_array(json);
}

void stacks_render_json(struct json *json, const struct report *report, const void *result)
{
	const struct stacks_result *stacks = result;
	const struct profile *profile = &stacks->profile;

	for (enum stack_kind kind = 0; kind < STACK_KIND_COUNT; kind++) {
		if (!stacks->kinds[kind].is_recorded)
			continue;
		json_begin_object(json, stack_kind_names[kind]);
		json_uint(json, "samples", profile->counts[kind].all);
		json_uint(json, "whole", profile->counts[kind].by_ending[ENDING_WHOLE]);
		json_uint(json, "ns", profile->ns[kind]);
		json_functions(json, profile, &stacks->kinds[kind]);
		json_stacks(json, profile, &stacks->kinds[kind]);
		json_end_object(json);
	}
}

/* Gives the function's busiest line, with its share unless it had all of the function's own time. */
static void add_place(struct table *table, const struct profile *profile,
		      const struct function_sums *function)
{
	const struct line_sum *line = function->lines;
	const char *file = basename(profile_text(profile, line		     ? line->source
							  : function->source ? function->source
									     : function->frame->file));

	if (!line)
		table_add(table, "%.24s", file);
	else if (line->ns == function->self_ns)
		table_add(table, "%.24s:%u", file, line->line);
	else
		table_add(table, "%.24s:%u (%.0f%%)", file, line->line,
			  MIN(percent(line->ns, function->self_ns), 99));
}

static void print_functions(FILE *out, const struct report *report, const struct profile *profile,
			    const struct stack_ranking *ranking, uint64_t whole)
{
	struct table table = table_begin(report->scope.model, "rrrLl");

	table_add_headings(&table, "SELF,TIME,TOTAL,FUNCTION,FILE");
	for (size_t i = 0; i < ranking->functions_shown; i++) {
		const struct function_sums *function = &ranking->functions[i];

		table_add(&table, "%.1f%%", percent(function->self_ns, whole));
		table_add_duration(&table, function->self_ns);
		table_add(&table, "%.1f%%", percent(function->total_ns, whole));
		table_add(&table, "%s", profile_text(profile, function->frame->name));
		add_place(&table, profile, function);
	}
	table_print(out, &table);
}

static void print_kind(FILE *out, const struct report *report, const struct stacks_result *stacks,
		       enum stack_kind kind)
{
	static const char *const headings[STACK_KIND_COUNT] = { "On CPU", "Blocked",
								"Blocked, by what ended it" };
	const struct stack_ranking *ranking = &stacks->kinds[kind];
	const struct profile *profile = &stacks->profile;
	size_t stacks_hidden = ranking->stack_count - ranking->stacks_shown;
	uint64_t whole = profile->ns[kind];

	page_print(out, "%s: %s in %s.", headings[kind], units_duration(whole).text,
		   stack_counts_line(&profile->counts[kind]).text);
	if (ranking->function_count)
		print_functions(out, report, profile, ranking, whole);
	for (size_t i = 0; i < ranking->stacks_shown; i++) {
		const struct profile_stack *stack = ranking->stacks[i];

		page_print(out, "%.1f%%, %s, of %s:", percent(stack->ns, whole),
			   units_duration(stack->ns).text, profile_text(profile, stack->label));
		page_print(out, "    %s", stack_line(profile, stack, FRAMES_SHOWN).text);
	}
	if (ranking->functions_hidden || stacks_hidden)
		page_print(out, "(Hidden without --all: functions, %s; stacks, %s.)",
			   units_count(ranking->functions_hidden).text, units_count(stacks_hidden).text);
	fputc('\n', out);
}

void stacks_render_text(FILE *out, const struct report *report, const void *result)
{
	const struct stacks_result *stacks = result;

	for (enum stack_kind kind = 0; kind < STACK_KIND_COUNT; kind++)
		if (stacks->kinds[kind].is_recorded)
			print_kind(out, report, stacks, kind);
	report_text_notes(out, report);
	page_print_whole(out, "Next: schedscope export %s -o flames.svg", report_text_inputs(report).text);
	open_line_print(out, report, 0, 0);
}
