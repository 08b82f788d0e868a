#include "model/bypass.h"

#include "model/loss.h"
#include "model/notify.h"
#include "model/sched.h"

static uint64_t slice_start(const struct model *model, uint16_t cpu)
{
	return RING_LAST(&model->cpus[cpu]->slices)->start;
}

void bypass_begin_step(struct model *model, uint64_t time)
{
	struct bypass *bypass = &model->bypass;

	if (!bypass->step) {
		bypass->began = time;
		sched_tell_open_waits(model, time);
	}
	bypass->step = ++bypass->steps_taken ?: ++bypass->steps_taken;
}

static void put_on_cpu(const struct model *model, struct task *task, uint16_t cpu)
{
	task->state = STATE_RUNNING;
	task->cpu = cpu;
	task->since = slice_start(model, cpu);
}

void bypass_catch_up(struct model *model, const struct event *event)
{
	struct cpu_state *cpu = model->cpus[event->cpu];
	struct task *prev = cpu->current, *next;

	model->now = MAX(model->now, event->time);
	model_notify(model, event, NULL);
	if (event->tid == TID_UNKNOWN || !(next = sched_get_task(model, cpu, event->tid)))
		return;
	if (prev->cpu == event->cpu)
		prev->state = STATE_UNKNOWN;
	/* Nothing says when the last known slice ended, or whether the CPU idled after it. */
	RING_LAST(&cpu->slices)->tid = cpu->lost.tid;
	cpu->idle.since = event->catch_up.since;
	next->prio = event->catch_up.prio;
	cpu->current = next;
	*RING_PUSH(&cpu->slices) =
		(struct sched_slice){ event->catch_up.since, next->tid, next->prio, task_generation(next) };
	put_on_cpu(model, next, event->cpu);
}

static struct sighting last_switch(const struct sightings *seen)
{
	return seen->in.time > seen->out.time ? seen->in : seen->out;
}

void bypass_check_cpu(struct model *model, uint16_t cpu, const struct sightings *of_its_task)
{
	struct task *task = model_current(model, cpu);
	struct sighting last = last_switch(of_its_task);
	uint16_t other = task->cpu;
	/* The model may have put it on the other CPU without a switch, in a repair. */
	bool is_on_both = other != cpu && model_current(model, other) == task;

	if ((last.cpu != cpu && last.time > slice_start(model, cpu)) ||
	    (is_on_both && slice_start(model, other) > slice_start(model, cpu))) {
		sched_missed_switch(model, cpu);
		if (is_on_both)
			put_on_cpu(model, task, other);
		return;
	}
	if (is_on_both)
		sched_missed_switch(model, other);
	put_on_cpu(model, task, cpu);
}

static void restore_switches(const struct model *model, struct task *task, const struct sightings *seen)
{
	struct sighting last = last_switch(seen);

	if (seen->in.time) {
		task->prio = seen->prio;
		task->woken_early = false;
	}
	if (!last.time || model_current(model, task->cpu) == task)
		return;
	/* A task that took a CPU and is not on it has gone into a gap. */
	task->state =
		(uint8_t)(seen->in.time > seen->out.time ? STATE_UNKNOWN : sched_state_after(seen->left_in));
	task->since = last.time;
	task->cpu = last.cpu;
	task->preempted = true;
	task->left_in = (uint8_t)seen->left_in;
	task->io_wait = seen->io_wait;
	task->lock = 0;
}

static void restore_wakeup(struct task *task, const struct sightings *seen)
{
	bool was_on_cpu = task->state == STATE_RUNNING
				  ? seen->woken.time > task->since
				  : seen->in.time < seen->woken.time && seen->woken.time < seen->out.time;

	if (was_on_cpu) {
		task->woken_early |= seen->woken.cpu != task->cpu;
		task->early_wakeup = (struct wakeup){ seen->woken.time, TID_UNKNOWN, WAKE_UNKNOWN };
	} else if (seen->woken.time && seen->woken.time >= task->since && task->state != STATE_RUNNING &&
		   (task->state != STATE_RUNNABLE || !task->preempted)) {
		sched_make_runnable(task, seen->woken.time);
		task->cpu = seen->woken_to;
	}
}

void bypass_restore(struct model *model, struct task *task, const struct sightings *seen)
{
	restore_switches(model, task, seen);
	restore_wakeup(task, seen);
	if (seen->moved.time > task->since && task->state != STATE_RUNNING) {
		task->cpu = seen->moved.cpu;
		if (loss_overlaps(model, task))
			task->doubted_at = seen->moved.time;
	}
}

void bypass_end(struct model *model, uint64_t time)
{
	struct bypass *bypass = &model->bypass;

	model->now = MAX(model->now, time);
	bypass->step = 0;
	bypass->ended = time;
	bypass->total_ns += time - bypass->began;
}
