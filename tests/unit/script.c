#include "script.h"

#include "unit.h"

void script_event(struct model *model, struct event event)
{
	const struct event *pointer = &event;

	model_consume(model, &pointer, 1);
}

void script_switch(struct model *model, uint64_t time, uint16_t cpu, int32_t prev, uint16_t state,
		   int32_t next)
{
	const struct task *task = model_find_task(model, next);
	struct event event = { .time = time, .kind = EVENT_SWITCH, .cpu = cpu, .tid = next };

	event.sw.prev_tid = prev;
	event.sw.prev_state = state;
	event.sw.prio = (int16_t)(task ? task->prio : PRIO_DEFAULT);
	script_event(model, event);
}

void script_waking(struct model *model, uint64_t time, uint16_t cpu, int32_t tid, uint16_t context)
{
	const struct task *task = model_find_task(model, tid);
	struct event event = { .time = time, .kind = EVENT_WAKING, .cpu = cpu, .tid = tid };

	event.waking.prio = (int16_t)(task ? task->prio : PRIO_DEFAULT);
	event.waking.target_cpu = task ? task->cpu : cpu;
	event.waking.context = context;
	script_event(model, event);
}

void script_gap(struct model *model, uint64_t time, uint16_t cpu, uint64_t events)
{
	script_event(model, (struct event){ .time = time,
					    .kind = EVENT_LOSS,
					    .flags = EVENT_GAP,
					    .cpu = cpu,
					    .loss.events = events });
}

void script_task(struct model *model, uint64_t time, uint16_t cpu, enum event_kind kind, int32_t tid,
		 const char *comm, struct task_info info)
{
	struct task_info *copy = task_info_new(NULL, 0);

	REQUIRE(copy);
	*copy = info;
	copy->actor = info.actor ? info.actor : TID_UNKNOWN;
	copy->has_comm = comm;
	if (comm)
		copy->comm = comm_from(comm, COMM_SIZE);
	script_event(
		model,
		(struct event){ .time = time, .kind = (uint8_t)kind, .cpu = cpu, .tid = tid, .info = copy });
}
