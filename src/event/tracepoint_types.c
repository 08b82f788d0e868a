/* Adds tracepoint types and their fields to a catalog. */
#include <schedscope/ftrace.h>

#include "base/array.h"
#include "base/macros.h"
#include "event/tracepoint.h"

static const char *const role_names[ROLE_COUNT] = {
	[ROLE_IRQ_ENTER] = "irq_handler_entry",	     [ROLE_IRQ_EXIT] = "irq_handler_exit",
	[ROLE_SOFTIRQ_ENTER] = "softirq_entry",	     [ROLE_SOFTIRQ_EXIT] = "softirq_exit",
	[ROLE_SYSCALL_ENTER] = "sys_enter",	     [ROLE_SYSCALL_EXIT] = "sys_exit",
	[ROLE_WORK_QUEUED] = "workqueue_queue_work", [ROLE_WORK_START] = "workqueue_execute_start",
	[ROLE_WORK_END] = "workqueue_execute_end",   [ROLE_BLOCK_ISSUE] = "block_rq_issue",
	[ROLE_BLOCK_COMPLETE] = "block_rq_complete", [ROLE_SIGNAL_SENT] = "signal_generate",
	[ROLE_SIGNAL_TAKEN] = "signal_deliver",	     [ROLE_IDLE_STATE] = "cpu_idle",
	[ROLE_FREQUENCY] = "cpu_frequency",
};

static enum field_kind kind_of(enum schedscope_ftrace_type type)
{
	if (type == SCHEDSCOPE_FTRACE_STRING || type == SCHEDSCOPE_FTRACE_BYTES)
		return FIELD_TEXT;
	return type == SCHEDSCOPE_FTRACE_INT32 || type == SCHEDSCOPE_FTRACE_INT64 ? FIELD_SIGNED
										  : FIELD_UNSIGNED;
}

static bool describe_type(struct tracepoint_catalog catalog, struct tracepoint_type *type)
{
	const struct schedscope_ftrace_event *message = schedscope_ftrace_event_by_name(type->name);

	for (enum tracepoint_role role = ROLE_NONE + 1; role < ROLE_COUNT; role++)
		if (strcmp(type->name, role_names[role]) == 0)
			type->role = role;
	if (!message)
		return true;
	type->id = message->id;
	type->group = message->group;
	for (uint32_t id = 1; id <= message->max_field_id; id++) {
		const char *name = message->fields[id].name;

		if (!name)
			continue;

		struct tracepoint_field *field = tracepoint_field_get(catalog, type, name, strlen(name),
								      kind_of(message->fields[id].type));

		if (!field)
			return false;
		field->id = id;
	}
	return true;
}

struct tracepoint_type *tracepoint_type_get(struct tracepoint_catalog catalog, const char *name, size_t size)
{
	uint32_t id = string_pool_intern(catalog.strings, name, size);
	struct tracepoint_type *type = id ? map_get_or_add(catalog.types, id, sizeof(*type)) : NULL;

	if (!type || type->name)
		return type;
	type->name = string_pool_get(catalog.strings, id);
	return describe_type(catalog, type) ? type : NULL;
}

struct tracepoint_field *tracepoint_field_get(struct tracepoint_catalog catalog, struct tracepoint_type *type,
					      const char *name, size_t size, enum field_kind kind_if_new)
{
	const char *pooled = string_pool_copy(catalog.strings, name, size);

	for (size_t i = 0; i < type->field_count; i++)
		if (type->fields[i].name == pooled)
			return &type->fields[i];
	if (!pooled || type->field_count == TRACEPOINT_MAX_FIELDS ||
	    !ARRAY_RESERVE(type->fields, type->field_capacity, type->field_count + 1))
		return NULL;
	type->fields[type->field_count] = (struct tracepoint_field){ .name = pooled, .kind = kind_if_new };
	return &type->fields[type->field_count++];
}
