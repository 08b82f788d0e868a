/* Gives an off-CPU stack the times of its sleep. The kernel only knows that the sleep was long. */
#include "event/stack.h"
#include "model/appliers.h"
#include "model/notify.h"
#include "model/sched.h"

void model_time_offcpu(struct model *model, uint64_t from, uint64_t shortest)
{
	model->offcpu = (struct offcpu_timing){ .from = from, .shortest = shortest };
	SLOT_CLAIM(model, model->offcpu.last_sleep);
}

/* Returns false if the sleep is not known, as after a gap, or was short after all. */
static bool time_offcpu(struct model *model, const struct event *event, struct task *sleeper)
{
	struct last_sleep *last = SLOT_OF(sleeper, model->offcpu.last_sleep);
	struct stack *stack = event->stack;
	uint64_t start = last->start, end = last->end;

	if (stack->unfinished) {
		if (last->sampled_at_end || !(task_is_asleep(sleeper) || !sleeper->since))
			return false;
		last->sampled_at_end = true;
		start = sched_sleep_start(model, sleeper);
		end = model->now;
	} else if (stack->kind == STACK_OFF_CPU) {
		last->end = 0;
	}
	start = MAX(start, model->offcpu.from);
	/* A stack that was long on its way can find a later sleep there. */
	if (end <= start || end - start < model->offcpu.shortest || (!stack->unfinished && end > event->time))
		return false;
	stack->start = start;
	stack->ns = end - start;
	return true;
}

void offcpu_apply_stack(struct model *model, const struct event *event)
{
	struct stack *stack = event->stack;
	struct task *task = model_find_task(model, event->tid);
	struct task *sleeper = stack->kind == STACK_WAKER ? model_find_task(model, stack->wakee) : task;

	if (stack->ns || (sleeper && model->offcpu.from && time_offcpu(model, event, sleeper)))
		model_notify(model, event, task);
	else if (event->time > model->offcpu.from && event->time < model->now && !stack->unfinished)
		ledger_add(&model->ledger, LEFT_OUT_LATE_STACKS, 1);
}
