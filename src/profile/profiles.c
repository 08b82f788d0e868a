#include "profile/profiles.h"

#include <inttypes.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"

uint64_t profile_weight(const struct profile_stack *stack)
{
	return stack->kind == STACK_CPU ? stack->samples : (stack->ns + NS_PER_US / 2) / NS_PER_US;
}

void profile_export_free(struct profile_export *export)
{
	if (export)
		profile_release(&export->profile);
	free(export);
}

/* Adds the section's own time, under those around it. */
static void add_section(const struct export_job *job, const struct event *event, const struct task *task)
{
	struct stack_frame frames[SECTION_DEPTH_LIMIT];
	struct profile_export *export = job->state;
	struct stack header = { .kind = export->kind };
	uint64_t self_ns = job->model->now - task->section->start - task->section->child_ns;

	for (const struct section *section = task->section; section; section = section->parent)
		frames[header.depth++] = (struct stack_frame){ section->name, "", "", 0 };

	SCOPED(free) struct stack *stack = stack_new(&header, frames);

	export->out_of_memory |=
		!stack || !profile_add(&export->profile, stack, profile_label(event, task), self_ns);
}

static void on_event(void *context, const struct event *event, struct task *task)
{
	const struct export_job *job = context;
	struct profile_export *export = job->state;

	uint64_t ns = event->kind == EVENT_STACK ? stack_ns_within(event->stack, job->window) : 0;

	if (export->of_sections && event->kind == EVENT_APP && event->app->kind == APP_END)
		add_section(job, event, task);
	else if (!export->of_sections && ns && event->stack->kind == export->kind)
		export->out_of_memory |=
			!profile_add(&export->profile, event->stack, profile_label(event, task), ns);
}

int profiles_begin(struct export_job *job, struct schedscope_error *err)
{
	struct profile_export *export = job->state = calloc(1, sizeof(*export));

	if (!export)
		return error_no_memory(err);
	/* Like blocks, sections are weighed by their time. */
	export->kind = job->of_sections ? STACK_OFF_CPU : job->stack_kind;
	export->of_sections = job->of_sections;
	return 0;
}

int profiles_begin_machine(struct export_job *job, const struct machine_info *machine, uint64_t time,
			   struct schedscope_error *err)
{
	struct profile_export *export = job->state;

	if (!export->wall_start && machine->realtime)
		export->wall_start = machine_wall_time(machine, time);
	model_observe(job->model, &(struct observer){ .on_event = on_event, .context = job });
	return 0;
}

int profiles_end_machine(struct export_job *job, uint64_t time, struct schedscope_error *err)
{
	struct profile_export *export = job->state;

	time = MIN(time, job->window.to);
	export->duration = MAX(export->duration, time - MIN(time, job->window.from));
	return export->out_of_memory ? error_no_memory(err) : 0;
}

static int compare_by_names(const void *left, const void *right, void *context)
{
	const struct profile_stack *a = *(const struct profile_stack *const *)left;
	const struct profile_stack *b = *(const struct profile_stack *const *)right;
	const struct profile *profile = context;
	int order = strcmp(profile_text(profile, a->label), profile_text(profile, b->label));

	for (size_t i = 1; !order && i <= MIN(a->depth, b->depth); i++) {
		const struct profile_frame *x = profile_frame(profile, a, a->depth - i);
		const struct profile_frame *y = profile_frame(profile, b, b->depth - i);

		order = x->name == y->name
				? COMPARE(x->is_kernel, y->is_kernel)
				: strcmp(profile_text(profile, x->name), profile_text(profile, y->name));
	}
	return order ? order : COMPARE(a->depth, b->depth);
}

/* A semicolon would start another frame. */
static void put_folded_name(FILE *out, const char *name)
{
	char escaped[2 * TEXT_LINE_SIZE];

	for (const char *next = text_escape(name, escaped, sizeof(escaped)); *next; next++)
		fputc(*next == ';' ? ':' : *next, out);
}

static bool folded_write(struct profile_export *export, FILE *out)
{
	struct profile *profile = &export->profile;
	uint64_t weight = 0;

	for (size_t i = 0; i < profile->stack_count; i++) {
		const struct profile_stack *stack = profile->stacks[i];

		/* Functions of one name in two files make one line. */
		weight += profile_weight(stack);
		if (i + 1 < profile->stack_count &&
		    !compare_by_names(&profile->stacks[i], &profile->stacks[i + 1], profile))
			continue;
		put_folded_name(out, profile_text(profile, stack->label));
		for (size_t depth = stack->depth; depth--;) {
			const struct profile_frame *frame = profile_frame(profile, stack, depth);

			fputc(';', out);
			put_folded_name(out, profile_text(profile, frame->name));
			fputs(frame->is_kernel ? "_[k]" : "", out);
		}
		fprintf(out, " %" PRIu64 "\n", weight);
		weight = 0;
	}
	return true;
}

void profiles_end(struct export_job *job, bool (*write)(struct profile_export *export, FILE *out))
{
	struct profile_export *export = job->state;

	profile_sort(&export->profile, compare_by_names);
	job->out_of_memory = !write(export, job->text);
	profile_export_free(export);
}

static void end_folded(struct export_job *job)
{
	profiles_end(job, folded_write);
}

static void end_svg(struct export_job *job)
{
	profiles_end(job, flame_graph_write);
}

const struct export_format export_folded = PROFILE_FORMAT("folded", ".folded.", false, end_folded);
const struct export_format export_svg = PROFILE_FORMAT("svg", ".svg.", false, end_svg);
