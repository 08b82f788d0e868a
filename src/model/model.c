/* Hands each event to the part of the model that applies it. */
#include "model/model.h"

#include "event/tracepoint.h"
#include "model/appliers.h"
#include "model/bypass.h"
#include "model/loss.h"
#include "model/notify.h"
#include "model/sched.h"

enum {
	TASKS_THAT_STAY_CACHED = 1024,
	PREFETCH_BATCH = 128
};

void model_observe(struct model *model, const struct observer *observer)
{
	observers_add(&model->observers, observer);
}

void model_doubt_cpu(struct model *model, uint16_t number)
{
	sched_missed_switch(model, number);
}

static void apply_plain(struct model *model, const struct event *event, struct task *task)
{
	switch (event->kind) {
	case EVENT_MIGRATE:
		/* This proves no early wakeup: from Linux 6.12 the balancer also moves sleepers. */
		if (task->state != STATE_RUNNING) {
			loss_note_migration(model, task, event->migrate.from);
			task->cpu = event->migrate.to;
		}
		model_notify(model, event, task);
		break;
	case EVENT_RUNNING:
		task->prio = event->sw.prio;
		sched_confirm_running(model, event->cpu, event->tid);
		break;
	case EVENT_LOSS:
		model_leave_out(model, LEFT_OUT_EVENTS, event->loss.events);
		model_notify(model, event, NULL);
		if (event->flags & EVENT_GAP)
			sched_start_dropping(model, event->cpu);
		break;
	case EVENT_TRACEPOINT_LOSS:
		model_leave_out(model, LEFT_OUT_TRACEPOINTS, event->tracepoint_loss.events);
		model_notify(model, event, NULL);
		break;
	case EVENT_STACK_LOSS:
		model_leave_out(model, LEFT_OUT_STACKS, event->loss.events);
		model_notify(model, event, NULL);
		break;
	case EVENT_LEFT_OUT:
		model_leave_out(model, event->left_out.row, event->left_out.count);
		break;
	case EVENT_ASLEEP:
		sched_find_asleep(model, event, task);
		break;
	case EVENT_IO_WAIT:
		task->io_wait = true;
		model_notify(model, event, task);
		break;
	case EVENT_THROTTLED:
		task->was_throttled = true;
		sched_settle_early_wakeup(model, task);
		model_notify(model, event, task);
		break;
	case EVENT_THROTTLE_START:
		model->cpus[event->cpu]->throttle_start = event->throttle_start;
		break;
	case EVENT_THROTTLE_CLOCK:
		sched_settle_early_wakeup(model, task);
		throttle_apply_clock(model, event, task);
		break;
	default:
		model_notify(model, event, task);
	}
}

static void apply_sleep_facts(struct model *model, const struct event *event)
{
	struct task *task = model_find_task(model, event->tid);

	if (task) {
		task->facts = *event->sleep_facts;
		task->facts_at = task_is_asleep(task) ? model->now : 0;
	}
	model_notify(model, event, task);
}

/* A tracepoint proves nothing about who has the CPU: some fire in the middle of a switch. */
static void apply_owning(struct model *model, struct cpu_state *cpu, const struct event *event)
{
	if (event_has_info(event))
		lifecycle_apply(model, event);
	else if (event->kind == EVENT_STACK)
		offcpu_apply_stack(model, event);
	else if (event->kind == EVENT_APP)
		sections_apply(model, event);
	else if (event->kind == EVENT_SLEEP_FACTS)
		apply_sleep_facts(model, event);
	else if (event->kind == EVENT_TRACEPOINT)
		model_notify(model, event, event->tid ? model_find_task(model, event->tid) : &cpu->idle);
	else
		model_notify(model, event, NULL);
}

static void apply_other(struct model *model, const struct event *event)
{
	struct cpu_state *cpu = sched_get_cpu(model, event->cpu);
	struct task *task;

	model->now = MAX(model->now, event->time);
	if (event_owns_memory(event)) {
		if (cpu)
			apply_owning(model, cpu, event);
		event_release(event);
	} else if (event->kind == EVENT_CATCH_UP) {
		bypass_catch_up(model, event);
	} else if (cpu && event->kind == EVENT_SERVED) {
		/* The process can have gone by now, and must not be brought back. */
		model_notify(model, event, model_find_task(model, event->tid));
	} else if (cpu && (task = sched_get_task(model, cpu, event->tid))) {
		apply_plain(model, event, task);
	}
}

/* Has the cache misses of a batch overlap: those of the table, of the tasks, and of the observers' records.
 */
static void prefetch_tasks(const struct model *model, const struct event *const *events, size_t count)
{
	const struct observers *observers = &model->observers;
	const struct map *tasks = &model->tasks.by_tid;
	struct task *found[PREFETCH_BATCH];

	for (size_t i = 0; i < count; i++)
		__builtin_prefetch(&tasks->slots[map_home(tasks, (uint32_t)events[i]->tid)]);
	for (size_t i = 0; i < count; i++) {
		__builtin_prefetch(found[i] = model_find_task(model, events[i]->tid), 1);
		__builtin_prefetch(model_current(model, events[i]->cpu), 1);
	}
	for (size_t i = 0; i < observers->count; i++)
		if (observers->items[i].prefetch)
			observers->items[i].prefetch(observers->items[i].context, found, count);
}

void model_consume(void *context, const struct event *const *events, size_t count)
{
	struct model *model = context;

	if (UNLIKELY(model->diversion.consume)) {
		model->diversion.consume(model->diversion.context, events, count);
		return;
	}
	if (model->tasks.by_tid.count > TASKS_THAT_STAY_CACHED)
		prefetch_tasks(model, events, MIN(count, PREFETCH_BATCH));
	for (size_t i = 0; i < count;) {
		if (events[i]->kind <= EVENT_WAKING)
			i += sched_apply_run(model, events + i, count - i);
		else
			apply_other(model, events[i++]);
	}
}

void model_finish(struct model *model, uint64_t time)
{
	struct task *task;

	model->now = MAX(model->now, time);
	model->finished = true;
	MAP_FOR_EACH(&model->tasks.by_tid, task)
		sections_end_all(model, task);
	sched_finish(model);
}

void model_release(struct model *model)
{
	for (size_t cpu = 0; cpu < model->cpu_capacity; cpu++)
		free(model->cpus[cpu]);
	free(model->cpus);
	task_table_release(&model->tasks);
	sections_free(model->spare_sections);
	throttle_release(model);
	map_release(&model->tracepoint_types, tracepoint_type_free);
	string_pool_release(&model->strings);
	cgroup_aliases_release(&model->aliases);
	*model = (struct model){ 0 };
}
