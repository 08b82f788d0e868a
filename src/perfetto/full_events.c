#include "perfetto/full_events.h"

#include "base/macros.h"
#include "event/event_types.h"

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

void full_migration_add(struct bundle *bundle, uint64_t time, int32_t current_tid, const struct event *event,
			const struct comm *comm)
{
	struct full_event full;
	struct schedscope_message *out =
		bundle_begin_event(bundle, &full, time, current_tid, FTRACE_EVENT__SCHED_MIGRATE_TASK);

	if (!out)
		return;
	schedscope_message_string(out, SCHED_MIGRATE_TASK__COMM, comm->text);
	schedscope_message_int(out, SCHED_MIGRATE_TASK__PID, event->tid);
	schedscope_message_int(out, SCHED_MIGRATE_TASK__PRIO, event->migrate.prio);
	schedscope_message_int(out, SCHED_MIGRATE_TASK__ORIG_CPU, event->migrate.from);
	schedscope_message_int(out, SCHED_MIGRATE_TASK__DEST_CPU, event->migrate.to);
	bundle_end_event(&full);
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

/* The kernel's events have messages of their own in Perfetto. */
static const struct encoding {
	uint32_t field;
	payload_encoder *encode;
} encodings[EVENT_KIND_COUNT] = {
	[EVENT_IO_WAIT] = { FTRACE_EVENT__SCHED_BLOCKED_REASON, encode_io_wait },
	[EVENT_NEW_TASK] = { FTRACE_EVENT__TASK_NEWTASK, encode_new_task },
	[EVENT_RENAME] = { FTRACE_EVENT__TASK_RENAME, encode_rename },
	[EVENT_EXEC] = { FTRACE_EVENT__SCHED_PROCESS_EXEC, encode_exec },
	[EVENT_EXIT] = { FTRACE_EVENT__SCHED_PROCESS_EXIT, encode_exit },
	[EVENT_FREE] = { FTRACE_EVENT__SCHED_PROCESS_FREE, encode_free },
};

static void encode_generic(struct schedscope_message *out, const struct model *model,
			   const struct event *event)
{
	const struct event_type *type = event_type_of(event->kind);

	schedscope_message_string(out, GENERIC_EVENT__EVENT_NAME, type->name);
	for (const struct event_field *field = type->fields; field->name; field++) {
		uint64_t value = event_field_get(event, field);

		if (field->kind != EVENT_FIELD_STRING)
			generic_add_number(out, field->name, value, false);
		else if (string_pool_get(&model->strings, (uint32_t)value))
			generic_add_text(out, field->name, string_pool_get(&model->strings, (uint32_t)value));
	}
}

void full_event_add(struct bundle *bundle, const struct model *model, uint64_t time, int32_t current_tid,
		    const struct event *event, const struct task *task)
{
	const struct encoding *typed = &encodings[event->kind];
	uint32_t field =
		event_type_is_generic(event_type_of(event->kind)) ? FTRACE_EVENT__GENERIC : typed->field;
	struct full_event full;

	if (event->kind == EVENT_MIGRATE) {
		full_migration_add(bundle, time, current_tid, event, &task->comm);
		return;
	}
	if (!field || !bundle_begin_event(bundle, &full, time, current_tid, field))
		return;
	if (typed->encode)
		typed->encode(&full.payload, event, task);
	else
		encode_generic(&full.payload, model, event);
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
