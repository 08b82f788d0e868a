#include "model/flows.h"

#include "base/macros.h"
#include "event/tracepoint.h"

enum {
	KERNEL_SIGRTMIN = 32,
	SIGNAL_RESULT_DELIVERED = 0
};

enum subject_kind {
	SUBJECT_WORK,
	SUBJECT_REQUEST,
	SUBJECT_THREAD_SIGNAL,
	SUBJECT_PROCESS_SIGNAL
};

/* What a cause and its effect both name. */
struct subject {
	uint64_t kind;
	uint64_t first;
	uint64_t second;
};

struct pending_flow {
	struct subject subject;
	uint64_t id;	/* 0 once we cannot tell which cause an effect belongs to. */
	uint32_t count; /* Causes that have not had their effect. */
};

static uint64_t key_of(struct subject subject)
{
	return (subject.first * 0x9e3779b97f4a7c15 + subject.second) * 4 + subject.kind;
}

static uint64_t new_id(struct flows *flows)
{
	return ++flows->last_id ? flows->last_id : ++flows->last_id;
}

static struct task *doer(struct task *current, uint16_t context)
{
	bool is_known = current && current->kind == TASK_THREAD && current->pid;

	return is_known && !(context & (WAKE_ANY_IRQ | WAKE_UNKNOWN)) ? current : NULL;
}

void flows_init(struct flows *flows, struct model *model, uint64_t last_id)
{
	*flows = (struct flows){ .model = model, .last_id = last_id };
	SLOT_CLAIM(model, flows->of_task);
}

static uint64_t begin_for_task(struct flows *flows, struct task *task, bool is_fork)
{
	*SLOT_OF(task, flows->of_task) = (struct task_flow){ new_id(flows), is_fork };
	return flows->last_id;
}

struct flow_step flows_on_switch(struct flows *flows, const struct event *event, struct task *next)
{
	struct task_flow flow = *SLOT_OF(next, flows->of_task);

	SLOT_OF(next, flows->of_task)->id = 0;
	/* Otherwise it has run since, unseen or without ever leaving its CPU. */
	if (next->state != STATE_RUNNABLE || next->preempted || event->flags & EVENT_SYNTHETIC)
		return (struct flow_step){ 0 };
	return (struct flow_step){ flow.id, flow.is_fork ? "first run" : "run", doer(next, 0), true };
}

struct flow_step flows_on_waking(struct flows *flows, const struct event *event, struct task *task)
{
	const struct model *model = flows->model;
	bool took_effect = task->state == STATE_RUNNABLE && task->since == model->now;

	if (task->kind != TASK_THREAD ||
	    (!took_effect && !(task->woken_early && task->early_wakeup.time == model->now)))
		return (struct flow_step){ 0 };
	return (struct flow_step){ begin_for_task(flows, task, false), "wake",
				   doer(model_current(model, event->cpu), event->waking.context), false };
}

static struct pending_flow *find(const struct flows *flows, struct subject subject)
{
	struct pending_flow *flow = map_get(&flows->by_key, key_of(subject));

	return flow && memcmp(&flow->subject, &subject, sizeof(subject)) == 0 ? flow : NULL;
}

/* If the subject `queues`, several causes can wait at once. Otherwise a new one replaces the last. */
static uint64_t begin(struct flows *flows, struct subject subject, bool queues)
{
	struct pending_flow *flow = find(flows, subject);

	if (flow && queues) {
		flow->count++;
		return flow->id = 0;
	}
	if (!RING_RESERVE(&flows->pending, FLOWS_PENDING_LIMIT)) {
		flows->model->out_of_memory = true;
		return 0;
	}
	flow = RING_PUSH(&flows->pending);
	if (find(flows, flow->subject) == flow) {
		map_remove(&flows->by_key, key_of(flow->subject));
		ledger_add(&flows->model->ledger, LEFT_OUT_FLOWS, 1);
	}
	*flow = (struct pending_flow){ subject, new_id(flows), 1 };
	flows->model->out_of_memory |= !map_put(&flows->by_key, key_of(subject), flow);
	return flow->id;
}

static uint64_t end(struct flows *flows, struct subject subject)
{
	struct pending_flow *flow = find(flows, subject);

	if (flow && !--flow->count)
		map_remove(&flows->by_key, key_of(subject));
	return flow ? flow->id : 0;
}

static struct subject work_of(const struct tracepoint *tracepoint)
{
	return (struct subject){ SUBJECT_WORK, tracepoint_number(tracepoint, "work"), 0 };
}

/* A flush has no sectors, and so nothing to tell it from another. */
static uint64_t step_request(struct flows *flows, const struct tracepoint *tracepoint, bool ends)
{
	struct subject request = { SUBJECT_REQUEST, tracepoint_number(tracepoint, "dev"),
				   tracepoint_number(tracepoint, "sector") };

	if (!tracepoint_number(tracepoint, "nr_sector"))
		return 0;
	return ends ? end(flows, request) : begin(flows, request, true);
}

static struct subject signal_for(const struct task *task, bool to_process, uint64_t number)
{
	const struct task *target = to_process && task->leader ? task->leader : task;

	return (struct subject){ to_process ? SUBJECT_PROCESS_SIGNAL : SUBJECT_THREAD_SIGNAL,
				 (uint64_t)task_generation(target) << 32 | (uint32_t)target->tid, number };
}

static uint64_t send_signal(struct flows *flows, const struct model *model, const struct tracepoint *sent)
{
	const struct task *target = model_find_task(model, (int32_t)tracepoint_number(sent, "pid"));
	uint64_t number = tracepoint_number(sent, "sig");

	if (!target || tracepoint_number(sent, "result") != SIGNAL_RESULT_DELIVERED)
		return 0;
	return begin(flows, signal_for(target, tracepoint_number(sent, "group"), number),
		     number >= KERNEL_SIGRTMIN);
}

/* A thread takes its own signals before its process's. */
static uint64_t take_signal(struct flows *flows, const struct task *task, const struct tracepoint *taken)
{
	uint64_t number = tracepoint_number(taken, "sig");

	return task ? end(flows, signal_for(task, !find(flows, signal_for(task, false, number)), number)) : 0;
}

static struct flow_step step_tracepoint(struct flows *flows, const struct model *model,
					const struct tracepoint *tracepoint, struct task *task)
{
	struct task *thread = doer(task, tracepoint->context);

	switch (tracepoint->type->role) {
	case ROLE_WORK_QUEUED:
		return (struct flow_step){ begin(flows, work_of(tracepoint), false), "queue work", thread,
					   false };
	case ROLE_WORK_START:
		return (struct flow_step){ end(flows, work_of(tracepoint)), "run work", doer(task, 0), true };
	case ROLE_BLOCK_ISSUE:
		return (struct flow_step){ step_request(flows, tracepoint, false), "issue request", thread,
					   false };
	case ROLE_BLOCK_COMPLETE:
		return (struct flow_step){ step_request(flows, tracepoint, true), "complete request", thread,
					   true };
	case ROLE_SIGNAL_SENT:
		return (struct flow_step){ send_signal(flows, model, tracepoint), "send signal", thread,
					   false };
	case ROLE_SIGNAL_TAKEN:
		return (struct flow_step){ take_signal(flows, task, tracepoint), "take signal", doer(task, 0),
					   true };
	default:
		return (struct flow_step){ 0 };
	}
}

struct flow_step flows_on_other(struct flows *flows, const struct event *event, struct task *task)
{
	const struct model *model = flows->model;

	if (event->kind == EVENT_TRACEPOINT && model->now > flows->blind_until)
		return step_tracepoint(flows, model, event->tracepoint, task);
	if (event->kind == EVENT_NEW_TASK)
		return (struct flow_step){ begin_for_task(flows, task, true), "fork",
					   doer(model_find_task(model, event->info->actor), 0), false };
	/* A pending cause may have had its effect, and another taken its place, all unseen. */
	if (event->kind == EVENT_TRACEPOINT_LOSS) {
		flows->blind_until = MAX(flows->blind_until, tracepoint_loss_end(event));
		map_release(&flows->by_key, NULL);
	}
	return (struct flow_step){ 0 };
}

void flows_release(struct flows *flows)
{
	map_release(&flows->by_key, NULL);
	free(flows->pending.items);
}
