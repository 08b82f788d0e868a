/* Applies births, names, execs and deaths to the task table, and to the scheduler's state. */
#include <sched.h>
#include <string.h>

#include "model/appliers.h"
#include "model/bypass.h"
#include "model/notify.h"
#include "model/sched.h"

static struct task *get_task(struct model *model, int32_t tid)
{
	struct task *task = task_table_get(&model->tasks, tid);

	model->out_of_memory |= !task;
	return task;
}

static void remove_task(struct model *model, struct task *task, uint16_t cpu)
{
	struct task_info info = { .actor = TID_UNKNOWN };
	struct event event = {
		.time = model->now, .kind = EVENT_FREE, .cpu = cpu, .tid = task->tid, .info = &info
	};

	if (task->state == STATE_RUNNING)
		sched_missed_switch(model, task->cpu);
	/* A task that vanishes without having exited did so at an unknown time. */
	if (task->state != STATE_DEAD)
		task->state = STATE_UNKNOWN;
	sections_end_all(model, task);
	sched_enter_state(model, task, STATE_DEAD);
	model_notify(model, &event, task);
	task_table_remove(&model->tasks, task);
}

/*
 * Frees come from RCU callbacks, in any order. Perfetto ends a process with its main thread, so that
 * one waits for the others.
 */
static void free_task(struct model *model, struct task *task, uint16_t cpu)
{
	struct task *leader = task->leader;

	task->freed = true;
	if (!task->followers)
		remove_task(model, task, cpu);
	if (leader && leader->freed && !leader->followers)
		remove_task(model, leader, cpu);
}

/* Its tid belongs to another task now; the kernel's own free may still be on its way. */
static void replace_task(struct model *model, struct task *old, uint16_t cpu)
{
	for (size_t cursor = 0; old->followers;) {
		struct task *task = map_next(&model->tasks.by_tid, &cursor);

		if (!task) /* Removals move entries, so one pass can miss some. */
			cursor = 0;
		else if (task->leader == old)
			remove_task(model, task, cpu);
	}
	free_task(model, old, cpu);
}

static bool is_real_tid(int32_t tid)
{
	return tid > 0 && tid < TID_LOST;
}

static bool join_process(struct model *model, struct task *task, int32_t pid)
{
	struct task *leader = task->pid || !is_real_tid(pid) ? NULL : get_task(model, pid);

	return leader && task_join_process(task, leader);
}

static bool set_comm(struct task *task, const struct task_info *info)
{
	if (!info->has_comm || (task->has_comm && memcmp(&task->comm, &info->comm, COMM_SIZE) == 0))
		return false;
	task_rename(task, info->comm, 0);
	return true;
}

static bool set_traits(struct task_traits *traits, const struct task_info *info)
{
	struct task_traits old = *traits;

	if (info->has_uid) {
		traits->has_uid = true;
		traits->uid = info->uid;
		traits->is_kthread = info->is_kthread;
	}
	if (info->cgroup)
		traits->cgroup = info->cgroup;
	if (info->affinity)
		traits->affinity = info->affinity;
	if (info->policy != POLICY_UNKNOWN)
		traits->policy = info->policy;
	return memcmp(&old, traits, sizeof(old)) != 0;
}

static void set_cmdline(struct model *model, struct task *task, const char *text, uint32_t size)
{
	free(task->cmdline);
	task->cmdline = size ? malloc(size) : NULL;
	task->cmdline_size = task->cmdline ? size : 0;
	if (task->cmdline)
		memcpy(task->cmdline, text, size);
	else if (size)
		model->out_of_memory = true;
}

/* Takes over all that the event says about the task, and tells the observers if any of it is news. */
static void describe(struct model *model, const struct event *event, struct task *task, bool changed)
{
	const struct task_info *info = event->info;

	changed |= join_process(model, task, info->pid);
	changed |= set_comm(task, info);
	changed |= set_traits(&task->traits, info);
	if (info->ids.nested[0] && memcmp(&task->ids, &info->ids, sizeof(task->ids)) != 0) {
		model->out_of_memory |= !task_table_set_ids(&model->tasks, task, &info->ids);
		changed = true;
	}
	if (!task->ppid)
		task->ppid = info->ppid;
	if (info->start_time)
		task->start_time = info->start_time;
	if (info->has_prio && info->prio != task->prio) {
		task->prio = info->prio;
		if (task->state == STATE_RUNNING) {
			struct sched_slice *slice = RING_LAST(&model->cpus[task->cpu]->slices);

			slice->prio = MIN(slice->prio, task->prio);
		}
		changed = true;
	}
	if (changed) {
		struct event description = *event;

		description.kind = EVENT_DESCRIBE;
		model_notify(model, &description, task);
	}
}

static void start_task(struct model *model, const struct event *event, struct task *task)
{
	const struct task_info *info = event->info;
	const struct task *creator = model_find_task(model, info->actor);
	bool is_thread = info->clone_flags & CLONE_THREAD;

	task->birth = ++model->tasks.births;
	task->generation = (uint16_t)task->birth;
	task->cpu = event->cpu;
	set_comm(task, info);
	if (creator && creator != task) {
		const struct task *process = creator->leader ? creator->leader : creator;

		task->traits = creator->traits;
		task->prio = creator->prio;
		if (is_thread) {
			join_process(model, task, creator->pid);
		} else {
			task->ppid = creator->pid;
			set_cmdline(model, task, process->cmdline, process->cmdline_size);
		}
	}
	if (!is_thread)
		join_process(model, task, task->tid);
	sched_enter_state(model, task, STATE_RUNNABLE);
	model_notify(model, event, task);
	describe(model, event, task, !is_thread);
}

/* After an exec from a secondary thread, the kernel frees the old main thread under that thread's tid. */
static void expect_swapped_free(struct model *model, const struct task *task, int32_t old_tid)
{
	struct task *old = model_find_task(model, old_tid);

	if (old && old != task)
		old->start_time = 0;
}

static bool is_other_task(const struct task *task, const struct event *event)
{
	const struct task_info *info = event->info;

	return event->kind == EVENT_NEW_TASK ||
	       (info->start_time && task->start_time && info->start_time != task->start_time) ||
	       (info->pid && task->pid && info->pid != task->pid && event->kind == EVENT_DESCRIBE);
}

void lifecycle_apply(struct model *model, const struct event *event)
{
	const struct task_info *info = event->info;

	if (!is_real_tid(event->tid))
		return;
	/* Task events outlive a gap in the switches, and do not show that it has ended. */
	if (model_current(model, event->cpu) != &model->cpus[event->cpu]->lost)
		sched_confirm_running(model, event->cpu, info->actor);

	struct task *task = model_find_task(model, event->tid);

	if (event->kind == EVENT_FREE) {
		if (task && !is_other_task(task, event))
			free_task(model, task, event->cpu);
		return;
	}
	/* A command line that was slow to read can outlast its process. */
	if (event->kind == EVENT_CMDLINE && info->start_time && (!task || is_other_task(task, event)))
		return;
	if (task && is_other_task(task, event))
		replace_task(model, task, event->cpu);
	task = get_task(model, event->tid);
	if (!task)
		return;
	bypass_follow(model, task);

	if (event->kind == EVENT_EXEC || event->kind == EVENT_EXIT) {
		sections_end_all(model, task);
		task->exited = event->kind == EVENT_EXIT;
	}
	switch (event->kind) {
	case EVENT_NEW_TASK:
		start_task(model, event, task);
		break;
	case EVENT_DESCRIBE:
		describe(model, event, task, false);
		break;
	case EVENT_CMDLINE:
		set_cmdline(model, task, info->text, info->text_size);
		describe(model, event, task, true);
		break;
	case EVENT_EXEC:
		set_cmdline(model, task, NULL, 0);
		expect_swapped_free(model, task, info->old_tid);
		/* fall through */
	default:
		model_notify(model, event, task);
		describe(model, event, task, false);
	}
}
