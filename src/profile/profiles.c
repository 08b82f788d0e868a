#include "profile/profiles.h"

#include "base/error.h"

void profile_export_free(struct profile_export *export)
{
	if (!export)
		return;
	profile_release(&export->profile);
	cgroup_aliases_release(&export->aliases);
	free(export);
}

/* Adds the section's self time, with the sections around it as its callers. */
static void add_section(const struct export_job *job, const struct event *event, const struct task *task)
{
	struct stack_frame frames[SECTION_DEPTH_LIMIT];
	struct profile_export *export = job->state;
	struct stack header = { .kind = export->kind };
	uint64_t self_ns = job->model->now - task->section->start - task->section->child_ns;

	for (const struct section *section = task->section; section; section = section->parent)
		frames[header.depth++] = frame_named(section->name, "");

	SCOPED(free) struct stack *stack = stack_new(&header, frames);

	job->model->out_of_memory |=
		!stack || !profile_add(&export->profile, stack, profile_label(event, task), self_ns);
}

static void add_stack(const struct export_job *job, const struct event *event, const struct task *task)
{
	struct profile_export *export = job->state;
	const char *label = profile_label(event, task);
	uint64_t ns = stack_ns_within(event->stack, job->window);

	if (event->stack->kind != export->kind || !scope_includes_stack(&job->scope, event->stack, task))
		return;
	if (job->trim)
		ns = job->trim(job, event->stack, label, ns);
	job->model->out_of_memory |= ns && !profile_add(&export->profile, event->stack, label, ns);
}

static void on_event(void *context, const struct event *event, struct task *task)
{
	const struct export_job *job = context;

	if (!job->of_sections && event->kind == EVENT_STACK)
		add_stack(job, event, task);
	else if (job->of_sections && event->kind == EVENT_APP && event->app->kind == APP_END &&
		 scope_includes_task(&job->scope, task))
		add_section(job, event, task);
}

int profiles_begin(struct export_job *job, struct schedscope_error *err)
{
	struct profile_export *export = job->state = calloc(1, sizeof(*export));

	if (!export)
		return error_no_memory(err);
	/* Sections are weighed by their time, as off-CPU stacks are. */
	export->kind = job->of_sections ? STACK_OFF_CPU : job->stack_kind;
	export->of_sections = job->of_sections;
	export->profile.lines = job->lines;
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
	return 0;
}

bool profiles_end(struct export_job *job, bool (*write)(struct profile_export *export, FILE *out))
{
	struct profile_export *export = job->state;

	profile_sort(&export->profile, profile_compare_names);

	bool is_written = write(export, job->text);

	profile_export_free(export);
	return is_written;
}
