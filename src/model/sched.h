/* What each CPU runs, and the state of each thread. Only the model's other parts call these. */
#pragma once

#include "base/macros.h"
#include "model/model.h"

/* Returns NULL when out of memory. */
struct cpu_state *sched_get_cpu(struct model *model, uint16_t number);

/* Returns the task or the CPU's pseudo-thread that has this tid; NULL when out of memory. */
struct task *sched_get_task(struct model *model, struct cpu_state *cpu, int32_t tid);

/* Applies the switches and wakeups that the events begin with, and returns how many those are. */
size_t sched_apply_run(struct model *model, const struct event *const *events, size_t count);

void sched_enter_state(struct model *model, struct task *task, enum task_state state);

/* Applies an EVENT_ASLEEP. Observers hear it only if it begins a sleep, or clears one of doubt. */
void sched_find_asleep(struct model *model, const struct event *event, struct task *task);

/* The thread was seen on that CPU. If another seemed to run there, a switch was missed. */
void sched_confirm_running(struct model *model, uint16_t cpu, int32_t tid);

/* What the CPU seemed to run has left at some unknown time, so its whole slice becomes a gap. */
void sched_missed_switch(struct model *model, uint16_t cpu);

/* Events of the CPU are being dropped, so it is in a gap until its next switch. */
void sched_start_dropping(struct model *model, uint16_t cpu);

/* Takes a wakeup that came while the thread was still on its CPU to have ended its sleep. */
void sched_settle_early_wakeup(struct model *model, struct task *task);

/* Returns since when the task is known to have slept; 0 if it has done nothing else, and now if unknown. */
uint64_t sched_sleep_start(const struct model *model, const struct task *task);

/* Tells observers of the waits that go on, as if the trace ended then. Plain sleeps are left out. */
void sched_tell_open_waits(struct model *model, uint64_t end);

/* Ends every open span. */
void sched_finish(struct model *model);

static ALWAYS_INLINE void sched_make_runnable(struct task *task, uint64_t time)
{
	task->state = STATE_RUNNABLE;
	task->since = time;
	task->preempted = false;
	task->woken_early = false;
}

static ALWAYS_INLINE enum task_state sched_state_after(uint16_t switch_state)
{
	if (!(switch_state & (SWITCH_PREEMPTED - 1)))
		return STATE_RUNNABLE;
	if (!(switch_state & (SWITCH_DEAD | SWITCH_ZOMBIE | SWITCH_BLOCKED)))
		return STATE_SLEEPING;
	return switch_state & SWITCH_BLOCKED ? STATE_BLOCKED : STATE_DEAD;
}
