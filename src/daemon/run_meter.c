#include "daemon/run_meter.h"

#include "base/array.h"
#include "base/macros.h"

/* Returns NULL when out of memory. */
static struct metered_slice *slice_of(struct run_meter *meter, uint16_t cpu)
{
	if (cpu < meter->cpu_capacity || ARRAY_RESERVE(meter->slices, meter->cpu_capacity, cpu + 1U))
		return &meter->slices[cpu];
	meter->model->out_of_memory = true;
	return NULL;
}

static struct run run_until(const struct run_meter *meter, const struct metered_slice *slice,
			    struct task *task, uint64_t now)
{
	const struct open_run *open = SLOT_OF(task, meter->of_task);
	uint64_t from = MIN(MAX(task->since, slice->counted_until), now);

	return (struct run){ open->start ? open->start : from, now, open->ns + now - from, true };
}

struct run run_meter_read(struct run_meter *meter, struct task *task, uint64_t now)
{
	const struct metered_slice *slice = slice_of(meter, task->cpu);

	return slice ? run_until(meter, slice, task, now) : (struct run){ 0 };
}

static void end_slice(struct run_meter *meter, const struct metered_slice *slice, struct task *task,
		      uint16_t left_in)
{
	struct run run = run_until(meter, slice, task, meter->model->now);

	run.unfinished = !(left_in & (SWITCH_PREEMPTED - 1));
	*SLOT_OF(task, meter->of_task) = (struct open_run){ run.start, run.ns };
	if (slice->longest.ns >= meter->shortest)
		meter->on_run(meter->context, task, &slice->longest);
	if (run.ns >= meter->shortest)
		meter->on_run(meter->context, task, &run);
}

/* A slice that ends in a gap counts for nothing, since the thread may have left at any time. */
static void on_switch(void *context, const struct event *event, struct task *next)
{
	struct run_meter *meter = context;
	struct metered_slice *slice = slice_of(meter, event->cpu);
	struct task *prev = model_current(meter->model, event->cpu);

	if (!slice)
		return;
	if (prev && prev->kind == TASK_THREAD && next->kind != TASK_LOST)
		end_slice(meter, slice, prev, event->sw.prev_state);
	slice->longest.ns = 0;
	if (next->state != STATE_RUNNABLE || !next->preempted ||
	    model_known_state(meter->model, next) == STATE_UNKNOWN)
		*SLOT_OF(next, meter->of_task) = (struct open_run){ 0 };
}

/* Only the next switch proves who the waker was, so the run that ends here is told then. */
static void on_waking(void *context, const struct event *event, struct task *task)
{
	struct run_meter *meter = context;
	struct task *waker = model_current(meter->model, event->cpu);
	uint16_t source = event->waking.context;
	struct metered_slice *slice;

	if ((source & (WAKE_ANY_IRQ | WAKE_UNKNOWN) && !(source & WAKE_BY_SENDER)) || !waker ||
	    waker->kind != TASK_THREAD || !(slice = slice_of(meter, event->cpu)))
		return;

	struct run run = run_until(meter, slice, waker, meter->model->now);

	run.unfinished = false;
	if (run.ns > slice->longest.ns)
		slice->longest = run;
	slice->counted_until = run.end;
	*SLOT_OF(waker, meter->of_task) = (struct open_run){ 0 };
}

void run_meter_begin(struct run_meter *meter, struct model *model)
{
	meter->model = model;
	SLOT_CLAIM(model, meter->of_task);
	model_observe(model,
		      &(struct observer){ .context = meter, .on_switch = on_switch, .on_waking = on_waking });
}

void run_meter_release(struct run_meter *meter)
{
	free(meter->slices);
}
