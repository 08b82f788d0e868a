#include "perfetto/full_events.h"

#include "base/macros.h"

typedef void payload_encoder(struct schedscope_message *out, const struct event *event,
			     const struct task *task);

void full_switch_add(struct bundle *bundle, uint64_t time, const struct event *event, const struct task *prev,
		     const struct task *next)
{
	struct full_event full;
	int32_t prev_tid = prev ? prev->tid : 0;
	struct schedscope_message *out =
		bundle_begin_event(bundle, &full, time, prev_tid, FTRACE_EVENT__SCHED_SWITCH);

	if (!out)
		return;
	schedscope_message_string(out, SCHED_SWITCH__PREV_COMM, prev ? prev->comm.text : "swapper");
	schedscope_message_int(out, SCHED_SWITCH__PREV_PID, prev_tid);
	schedscope_message_int(out, SCHED_SWITCH__PREV_PRIO, prev ? prev->prio : PRIO_DEFAULT);
	schedscope_message_int(out, SCHED_SWITCH__PREV_STATE, prev ? event->sw.prev_state : SWITCH_RUNNABLE);
	schedscope_message_string(out, SCHED_SWITCH__NEXT_COMM, next->comm.text);
	schedscope_message_int(out, SCHED_SWITCH__NEXT_PID, next->tid);
	schedscope_message_int(out, SCHED_SWITCH__NEXT_PRIO, event->sw.prio);
	if (event->flags & EVENT_SYNTHETIC)
		schedscope_message_uint(out, SCHED_SWITCH__SYNTHETIC, true);
	bundle_end_event(&full);
}

void full_first_switch_add(struct bundle *bundle, uint64_t time, const struct task *task)
{
	full_switch_add(bundle, time, &(struct event){ .flags = EVENT_SYNTHETIC, .sw.prio = task->prio },
			NULL, task);
}

static void encode_io_wait(struct schedscope_message *out, const struct event *event, const struct task *task)
{
	schedscope_message_int(out, SCHED_BLOCKED_REASON__PID, task->tid);
	schedscope_message_uint(out, SCHED_BLOCKED_REASON__CALLER, IID_IO_SCHEDULE);
	schedscope_message_uint(out, SCHED_BLOCKED_REASON__IO_WAIT, 1);
}

void generic_add_number(struct schedscope_message *generic, const char *name, uint64_t value, bool is_signed)
{
	struct schedscope_message field;

	schedscope_message_begin(generic, GENERIC_EVENT__FIELD, &field);
	schedscope_message_string(&field, GENERIC_FIELD__NAME, name);
	schedscope_message_uint(&field, is_signed ? GENERIC_FIELD__INT_VALUE : GENERIC_FIELD__UINT_VALUE,
				value);
	schedscope_message_end(&field);
}

void generic_add_text(struct schedscope_message *generic, const char *name, const char *text)
{
	struct schedscope_message field;

	schedscope_message_begin(generic, GENERIC_EVENT__FIELD, &field);
	schedscope_message_string(&field, GENERIC_FIELD__NAME, name);
	schedscope_message_string(&field, GENERIC_FIELD__STR_VALUE, text);
	schedscope_message_end(&field);
}

static void add_unsigned(struct schedscope_message *generic, const char *name, uint64_t value)
{
	generic_add_number(generic, name, value, false);
}

static void encode_loss(struct schedscope_message *out, const struct event *event, const struct task *task)
{
	schedscope_message_string(out, GENERIC_EVENT__EVENT_NAME, GENERIC_LOST);
	add_unsigned(out, "events", event->loss.events);
	add_unsigned(out, "switches", event->loss.switches);
	add_unsigned(out, "gap", !!(event->flags & EVENT_GAP));
}

static void encode_throttled(struct schedscope_message *out, const struct event *event,
			     const struct task *task)
{
	schedscope_message_string(out, GENERIC_EVENT__EVENT_NAME, GENERIC_THROTTLED);
	add_unsigned(out, "pid", (uint32_t)task->tid);
	add_unsigned(out, "throttled_ns", event->throttled.ns);
	add_unsigned(out, "ended_ns_ago", event->throttled.ended_ago);
}

static void encode_interrupt(struct schedscope_message *out, const struct event *event,
			     const struct task *task)
{
	schedscope_message_string(out, GENERIC_EVENT__EVENT_NAME, GENERIC_INTERRUPT);
	add_unsigned(out, "duration_ns", event->interrupt.ns);
	add_unsigned(out, "paused_ns", event->interrupt.paused_ns);
	add_unsigned(out, "source", event->interrupt.source);
	add_unsigned(out, "number", event->interrupt.number);
}

static void encode_migrate(struct schedscope_message *out, const struct event *event, const struct task *task)
{
	schedscope_message_string(out, SCHED_MIGRATE_TASK__COMM, task->comm.text);
	schedscope_message_int(out, SCHED_MIGRATE_TASK__PID, task->tid);
	schedscope_message_int(out, SCHED_MIGRATE_TASK__PRIO, event->migrate.prio);
	schedscope_message_int(out, SCHED_MIGRATE_TASK__ORIG_CPU, event->migrate.from);
	schedscope_message_int(out, SCHED_MIGRATE_TASK__DEST_CPU, event->migrate.to);
}

static void encode_new_task(struct schedscope_message *out, const struct event *event,
			    const struct task *task)
{
	schedscope_message_int(out, TASK_NEWTASK__PID, task->tid);
	schedscope_message_string(out, TASK_NEWTASK__COMM, task->comm.text);
	schedscope_message_uint(out, TASK_NEWTASK__CLONE_FLAGS, event->info->clone_flags);
	schedscope_message_int(out, TASK_NEWTASK__OOM_SCORE_ADJ, event->info->oom_score_adj);
}

static void encode_rename(struct schedscope_message *out, const struct event *event, const struct task *task)
{
	schedscope_message_int(out, TASK_RENAME__PID, task->tid);
	schedscope_message_string(out, TASK_RENAME__OLDCOMM, event->info->old_comm.text);
	schedscope_message_string(out, TASK_RENAME__NEWCOMM, event->info->comm.text);
	schedscope_message_int(out, TASK_RENAME__OOM_SCORE_ADJ, event->info->oom_score_adj);
}

static void encode_exec(struct schedscope_message *out, const struct event *event, const struct task *task)
{
	schedscope_message_string(out, SCHED_PROCESS_EXEC__FILENAME, event->info->text);
	schedscope_message_int(out, SCHED_PROCESS_EXEC__PID, task->tid);
	schedscope_message_int(out, SCHED_PROCESS_EXEC__OLD_PID, event->info->old_tid);
}

static void encode_exit(struct schedscope_message *out, const struct event *event, const struct task *task)
{
	schedscope_message_string(out, SCHED_PROCESS_EXIT__COMM, task->comm.text);
	schedscope_message_int(out, SCHED_PROCESS_EXIT__PID, task->tid);
	schedscope_message_int(out, SCHED_PROCESS_EXIT__TGID, task->pid);
	schedscope_message_int(out, SCHED_PROCESS_EXIT__PRIO, task->prio);
}

static void encode_free(struct schedscope_message *out, const struct event *event, const struct task *task)
{
	schedscope_message_string(out, SCHED_PROCESS_FREE__COMM, task->comm.text);
	schedscope_message_int(out, SCHED_PROCESS_FREE__PID, task->tid);
	schedscope_message_int(out, SCHED_PROCESS_FREE__PRIO, task->prio);
}

static const struct encoding {
	uint32_t field;
	payload_encoder *encode;
} encodings[] = {
	[EVENT_MIGRATE] = { FTRACE_EVENT__SCHED_MIGRATE_TASK, encode_migrate },
	[EVENT_LOSS] = { FTRACE_EVENT__GENERIC, encode_loss },
	[EVENT_THROTTLED] = { FTRACE_EVENT__GENERIC, encode_throttled },
	[EVENT_IO_WAIT] = { FTRACE_EVENT__SCHED_BLOCKED_REASON, encode_io_wait },
	[EVENT_INTERRUPT] = { FTRACE_EVENT__GENERIC, encode_interrupt },
	[EVENT_NEW_TASK] = { FTRACE_EVENT__TASK_NEWTASK, encode_new_task },
	[EVENT_RENAME] = { FTRACE_EVENT__TASK_RENAME, encode_rename },
	[EVENT_EXEC] = { FTRACE_EVENT__SCHED_PROCESS_EXEC, encode_exec },
	[EVENT_EXIT] = { FTRACE_EVENT__SCHED_PROCESS_EXIT, encode_exit },
	[EVENT_FREE] = { FTRACE_EVENT__SCHED_PROCESS_FREE, encode_free },
};

void full_event_add(struct bundle *bundle, uint64_t time, int32_t current_tid, const struct event *event,
		    const struct task *task)
{
	struct full_event full;

	if (event->kind >= ARRAY_SIZE(encodings) || !encodings[event->kind].encode ||
	    !bundle_begin_event(bundle, &full, time, current_tid, encodings[event->kind].field))
		return;
	encodings[event->kind].encode(&full.payload, event, task);
	bundle_end_event(&full);
}

void full_tracepoint_loss_add(struct bundle *bundle, uint64_t time, int32_t current_tid,
			      const struct event *event, const char *name)
{
	struct full_event full;

	if (!bundle_begin_event(bundle, &full, time, current_tid, FTRACE_EVENT__GENERIC))
		return;
	schedscope_message_string(&full.payload, GENERIC_EVENT__EVENT_NAME, GENERIC_LOST_TRACEPOINT);
	generic_add_text(&full.payload, "name", name);
	add_unsigned(&full.payload, "events", event->tracepoint_loss.events);
	add_unsigned(&full.payload, "within_us", event->tracepoint_loss.span_us);
	bundle_end_event(&full);
}

void full_blocked_function_add(struct bundle *bundle, uint64_t time, int32_t tid, uint32_t iid, bool io_wait)
{
	struct full_event full;

	if (!bundle_begin_event(bundle, &full, time, 0, FTRACE_EVENT__SCHED_BLOCKED_REASON))
		return;
	schedscope_message_int(&full.payload, SCHED_BLOCKED_REASON__PID, tid);
	schedscope_message_uint(&full.payload, SCHED_BLOCKED_REASON__CALLER, iid);
	schedscope_message_uint(&full.payload, SCHED_BLOCKED_REASON__IO_WAIT, io_wait);
	schedscope_message_uint(&full.payload, SCHED_BLOCKED_REASON__FROM_STACK, true);
	bundle_end_event(&full);
}

void full_end_add(struct bundle *bundle, uint64_t time, int32_t current_tid)
{
	struct full_event full;

	if (!bundle_begin_event(bundle, &full, time, current_tid, FTRACE_EVENT__GENERIC))
		return;
	schedscope_message_string(&full.payload, GENERIC_EVENT__EVENT_NAME, GENERIC_END);
	bundle_end_event(&full);
}
