/* Finds the thread that a program's event is of, and keeps its sections balanced. */
#include <string.h>

#include "model/appliers.h"
#include "model/notify.h"

enum {
	USUAL_NAME_SIZE = 64
};

/* A program can only ever speak for its own threads. */
static struct task *find_thread(const struct model *model, int32_t claimed_pid, int32_t tid)
{
	struct task *task = model->in_pid_namespace ? NULL : model_find_task(model, tid);

	if (task && task->pid == claimed_pid && !task->ids.nested[0])
		return task;

	const struct task *process = model->in_pid_namespace
					     ? task_table_find_inner(&model->tasks, 0, claimed_pid)
					     : model_find_task(model, claimed_pid);

	if (!process || !process->pid)
		return NULL;
	task = process->ids.nested[0] ? task_table_find_inner(&model->tasks, process->pid, tid)
				      : model_find_task(model, tid);
	return task && task->pid == process->pid ? task : NULL;
}

/* Most sections are short-lived, so those of the usual size are used again. */
static struct section *section_new(struct model *model, size_t name_size)
{
	struct section *spare = model->spare_sections;

	if (!spare || name_size > USUAL_NAME_SIZE)
		return malloc(sizeof(*spare) + MAX(name_size, USUAL_NAME_SIZE));
	model->spare_sections = spare->parent;
	return spare;
}

static uint64_t duration_value(const struct model *model, const struct app_event *app, const char *name)
{
	for (const struct app_value *value = app->values; value < app->values + app->count; value++)
		if (value->status == VALUE_NUMBER && value->number > 0 && strcmp(value->name, name) == 0)
			return value->number < (double)model->now ? (uint64_t)value->number : 0;
	return 0;
}

static bool begin_section(struct model *model, struct task *task, const struct app_event *app)
{
	uint32_t depth = task->section ? task->section->depth + 1 : 1;
	size_t size = strlen(app->name) + 1;
	struct section *section =
		depth <= SECTION_DEPTH_LIMIT && !task->unkept_sections ? section_new(model, size) : NULL;

	if (!section) {
		model->out_of_memory |= depth <= SECTION_DEPTH_LIMIT && !task->unkept_sections;
		ledger_add(&model->ledger, LEFT_OUT_APP_DEPTH, 1);
		task->unkept_sections++;
		return false;
	}
	/* Member by member, since a compiler clears this much with a slow string instruction. */
	section->child_ns = section->last_flow = section->serial = 0;
	section->fired = section->holders = 0;
	memset(section->states_at_start, 0, sizeof(section->states_at_start));
	section->parent = task->section;
	section->start = model->now;
	section->earlier_ns = app->count ? duration_value(model, app, SECTION_ELAPSED) : 0;
	section->away_ns = section->earlier_ns ? duration_value(model, app, SECTION_AWAY) : 0;
	section->depth = depth;
	section->is_partial = app->is_partial;
	section->is_reusable = size <= USUAL_NAME_SIZE;
	memcpy(section->name, app->name, size);
	task->section = section;
	return true;
}

static void end_section(struct model *model, struct task *task)
{
	struct section *section = task->section;

	task->section = section->parent;
	if (section->parent)
		section->parent->child_ns += model->now - section->start;
	if (section->is_reusable) {
		section->parent = model->spare_sections;
		model->spare_sections = section;
	} else {
		free(section);
	}
}

void sections_end_all(struct model *model, struct task *task)
{
	struct app_event app = { .kind = APP_END, .is_partial = true, .name = "" };
	struct event event = { .time = model->now, .kind = EVENT_APP, .tid = task->tid, .app = &app };

	for (task->unkept_sections = 0; task->section; end_section(model, task))
		model_notify(model, &event, task);
}

void sections_apply(struct model *model, const struct event *claimed)
{
	const struct app_event *app = claimed->app;
	struct task *task = app->claimed_pid ? find_thread(model, app->claimed_pid, claimed->tid)
					     : model_find_task(model, claimed->tid);
	struct event event = *claimed;

	event.tid = task ? task->tid : 0;
	if (app->kind == APP_LOSS) {
		model_leave_out(model, LEFT_OUT_APP_EVENTS, app->number);
		model_notify(model, &event, task);
		return;
	}
	if (!task || !task->pid || task->state == STATE_DEAD) {
		ledger_add(&model->ledger, LEFT_OUT_APP_STRAYS,
			   app->kind != APP_END && !(claimed->flags & APP_MAY_STRAY));
		return;
	}
	if (app->kind == APP_BEGIN && !begin_section(model, task, app))
		return;
	if (app->kind != APP_END) {
		model_notify(model, &event, task);
	} else if (task->unkept_sections) {
		task->unkept_sections--;
	} else if (task->section) {
		model_notify(model, &event, task);
		end_section(model, task);
	}
}
