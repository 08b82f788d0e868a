/* What the parts of the model share. */
#pragma once

#include "base/macros.h"
#include "model/model.h"

static inline void model_leave_out(struct model *model, enum left_out row, uint64_t count)
{
	if (model->now > model->ledger_from && (!model->ledger_until || model->now <= model->ledger_until))
		ledger_add(&model->ledger, row, count);
}

/* For all but switches and wakeups. */
static inline void model_notify(struct model *model, const struct event *event, struct task *task)
{
	if (event->kind == EVENT_APP && event->app->kind == APP_LOSS)
		model_leave_out(model, LEFT_OUT_APP_EVENTS, event->app->number);
	if (model->recorder.on_other)
		model->recorder.on_other(model->recorder.context, event, task);
	if (model->analyst.on_event)
		model->analyst.on_event(model->analyst.context, event, task);
}

/* tasks.c. Functions that return a pointer give NULL when out of memory. */
struct task *tasks_add(struct model *model, int32_t tid);
void tasks_apply(struct model *model, const struct event *event);
void tasks_free(void *task);

/* sched.c */
void sched_enter_state(struct model *model, struct task *task, enum task_state state);
void sched_confirm_running(struct model *model, uint16_t cpu, int32_t tid);
/* What the CPU seemed to run has left at some unknown time, so its whole turn becomes a gap. */
void sched_missed_switch(struct model *model, uint16_t cpu);

/* throttle.c: turns a clock reading into an EVENT_THROTTLED, if the task's wait was throttled. */
void throttle_apply_clock(struct model *model, const struct event *event, struct task *task);

/* app.c */
void app_apply(struct model *model, const struct event *claimed);
void app_end_sections(struct model *model, struct task *task);
void app_index_task(struct model *model, struct task *task, bool adds);

/* blocks.c */
void offcpu_apply_stack(struct model *model, const struct event *event);

/* Returns since when the task is known to have slept; 0 if it has done nothing else, and now if unknown. */
static inline uint64_t sleep_start(const struct model *model, const struct task *task)
{
	bool is_known = (task_is_asleep(task) || !task->since) && !model->dropping_cpus &&
			model->last_drop_end <= task->since;

	return is_known ? task->since : model->now;
}
