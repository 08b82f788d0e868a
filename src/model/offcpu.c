/* Gives the stack of a block its times. The kernel only knows that the block was long. */
#include "event/stack.h"
#include "model/internal.h"

/* Returns false if the block is not known, as after a gap, or was short after all. */
static bool time_offcpu(struct model *model, const struct event *event, struct task *sleeper)
{
	struct stack *stack = event->stack;
	struct sleep sleep = sleeper->last_sleep;

	if (stack->unfinished) {
		if (sleeper->sampled_at_end || !(task_is_asleep(sleeper) || !sleeper->since))
			return false;
		sleeper->sampled_at_end = true;
		sleep = (struct sleep){ sleep_start(model, sleeper), model->now };
	} else if (stack->kind == STACK_OFF_CPU) {
		sleeper->last_sleep.end = 0;
	}
	sleep.start = MAX(sleep.start, model->offcpu_from);
	/* A stack that was long on its way can find a later sleep there. */
	if (sleep.end <= sleep.start || sleep.end - sleep.start < model->shortest_offcpu ||
	    (!stack->unfinished && sleep.end > event->time))
		return false;
	stack->start = sleep.start;
	stack->ns = sleep.end - sleep.start;
	return true;
}

void offcpu_apply_stack(struct model *model, const struct event *event)
{
	struct stack *stack = event->stack;
	struct task *task = model_find_task(model, event->tid);
	struct task *sleeper = stack->kind == STACK_WAKER ? model_find_task(model, stack->wakee) : task;

	if (stack->ns || (sleeper && time_offcpu(model, event, sleeper)))
		model_notify(model, event, task);
	else if (event->time > model->offcpu_from && event->time < model->now && !stack->unfinished)
		ledger_add(&model->ledger, LEFT_OUT_LATE_STACKS, 1);
}
