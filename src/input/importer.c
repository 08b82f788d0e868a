#include "input/importer.h"

#include <sched.h>

#include "base/units.h"

#define MOST_DELAYED_BYTES MIB

static void tell(const struct importer *importer, const struct event *event)
{
	model_consume(importer->translator->model, &event, 1);
}

static void pass_oldest(struct importer *importer)
{
	struct event *event = RING_AT(&importer->delayed, importer->passed++);

	importer->delayed_bytes -= event_bytes(event);
	if (UNLIKELY(event->kind == EVENT_WAKING && event->flags)) {
		const struct task *task = model_find_task(importer->translator->model, event->tid);

		/* Unlike sched_waking, sched_wakeup follows the switch out if there is one. So this one
		 * cancelled a sleep. */
		if (event->flags & WAKING_FROM_WAKEUP && task && task->state == STATE_RUNNING)
			return;
		if (event->flags & WAKING_ENDS_IO)
			tell(importer, &(struct event){ .time = event->time,
							.kind = EVENT_IO_WAIT,
							.cpu = event->cpu,
							.tid = event->tid });
		event->flags = 0;
	}
	tell(importer, event);
}

/* Android gives the reason for a sleep just after the wakeup that ends it. Returns whether this is so. */
static bool explain_wakeup(struct importer *importer, int32_t tid)
{
	for (uint64_t index = importer->delayed.count; index > importer->passed;) {
		struct event *event = RING_AT(&importer->delayed, --index);

		if (event->tid == tid && event->kind == EVENT_SWITCH)
			return false;
		if (event->tid == tid && event->kind == EVENT_WAKING) {
			event->flags |= WAKING_ENDS_IO;
			return true;
		}
	}
	return false;
}

/* Keeps what the event says of a task's identity, and drops what it says of who ran or waited. */
static void take_early_task(const struct importer *importer, struct event event)
{
	struct task_info *info = event.info;

	if (event.kind == EVENT_NEW_TASK) {
		const struct task *creator = model_find_task(importer->translator->model, info->actor);
		int32_t creator_pid = creator ? creator->pid : 0;

		event.kind = EVENT_DESCRIBE;
		info->pid = info->clone_flags & CLONE_THREAD ? creator_pid : event.tid;
		info->ppid = info->clone_flags & CLONE_THREAD ? 0 : creator_pid;
	}
	info->actor = TID_UNKNOWN;
	tell(importer, &event);
}

/* Before the start, a thread may have run unseen on a CPU whose events are missing. */
static void take_early(struct importer *importer, const struct event *event)
{
	struct model *model = importer->translator->model;

	if (event_has_info(event)) {
		take_early_task(importer, *event);
	} else if (event->kind == EVENT_LEFT_OUT || event->kind > EVENT_TRACEPOINT) {
		tell(importer, event);
	} else {
		if (event->kind == EVENT_SWITCH || event->kind == EVENT_LOSS)
			importer->running[event->cpu] = *event;
		ledger_add(&model->ledger, LEFT_OUT_EARLY_EVENTS, !model->ledger_from);
		event_release(event);
	}
}

static void start(struct importer *importer)
{
	for (struct event *event = importer->running; event < importer->running + TRACE_MAX_CPUS; event++) {
		if (!event->time)
			continue;
		event->time = importer->translator->info.start;
		if (event->kind == EVENT_SWITCH) {
			event->flags = EVENT_SYNTHETIC;
			event->sw.prev_tid = TID_UNKNOWN;
		}
		tell(importer, event);
	}
	importer->started = true;
}

/* A stand-in can have been made before the first of the events that it stands in for was read. */
static bool is_needless(const struct translator *translator, const struct event *event)
{
	return event->kind == EVENT_WAKING &&
	       ((event->flags & WAKING_FROM_WAKEUP && translator->has_wakings) ||
		(event->flags & WAKING_FROM_WAKEUP_NEW && translator->has_new_tasks));
}

void importer_take(struct importer *importer, const struct event *event)
{
	if (is_needless(importer->translator, event))
		return;
	if (UNLIKELY(!importer->started)) {
		if (event->time < importer->translator->info.start) {
			take_early(importer, event);
			return;
		}
		start(importer);
	}
	if (event->kind == EVENT_IO_WAIT && explain_wakeup(importer, event->tid))
		return;
	if (!RING_RESERVE(&importer->delayed, IMPORTER_DELAY)) {
		importer->translator->model->out_of_memory = true;
		event_release(event);
		return;
	}
	*RING_PUSH(&importer->delayed) = *event;
	importer->delayed_bytes += event_bytes(event);
	while (importer->delayed.count - importer->passed == IMPORTER_DELAY ||
	       importer->delayed_bytes > MOST_DELAYED_BYTES)
		pass_oldest(importer);
}

void importer_flush(struct importer *importer, uint64_t time)
{
	if (!importer->started && time >= importer->translator->info.start)
		start(importer);
	while (importer->passed < importer->delayed.count)
		pass_oldest(importer);
}

void importer_release(struct importer *importer)
{
	while (importer->passed < importer->delayed.count)
		event_release(RING_AT(&importer->delayed, importer->passed++));
	free(importer->delayed.items);
}
