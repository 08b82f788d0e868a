#include "model/tracepoint.h"

#include <inttypes.h>
#include <sys/sysmacros.h>

#include <schedscope/ftrace.h>

#include "base/array.h"
#include "base/macros.h"
#include "model/model.h"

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

static bool describe_type(struct model *model, struct tracepoint_type *type)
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

		struct tracepoint_field *field = tracepoint_field_get(model, type, name, strlen(name),
								      kind_of(message->fields[id].type));

		if (!field)
			return false;
		field->id = id;
	}
	return true;
}

struct tracepoint_type *tracepoint_type_get(struct model *model, const char *name, size_t size)
{
	uint32_t id = string_pool_intern(&model->strings, name, size);
	struct tracepoint_type *type =
		id ? map_get_or_add(&model->tracepoint_types, id, sizeof(*type)) : NULL;

	if (!type || type->name)
		return type;
	type->name = string_pool_get(&model->strings, id);
	return describe_type(model, type) ? type : NULL;
}

struct tracepoint_field *tracepoint_field_get(struct model *model, struct tracepoint_type *type,
					      const char *name, size_t size, enum field_kind kind_if_new)
{
	const char *pooled = string_pool_copy(&model->strings, name, size);

	for (size_t i = 0; i < type->field_count; i++)
		if (type->fields[i].name == pooled)
			return &type->fields[i];
	if (!pooled || type->field_count == TRACEPOINT_MAX_FIELDS ||
	    !ARRAY_RESERVE(type->fields, type->field_capacity, type->field_count + 1))
		return NULL;
	type->fields[type->field_count] = (struct tracepoint_field){ .name = pooled, .kind = kind_if_new };
	return &type->fields[type->field_count++];
}

void tracepoint_type_free(void *pointer)
{
	struct tracepoint_type *type = pointer;

	for (size_t i = 0; i < type->field_count; i++)
		free(type->fields[i].names);
	free(type->fields);
	free(type);
}

const struct tracepoint_value *tracepoint_find(const struct tracepoint *tracepoint, const char *field)
{
	for (size_t i = 0; i < tracepoint->count; i++)
		if (strcmp(tracepoint->type->fields[tracepoint->values[i].field].name, field) == 0)
			return &tracepoint->values[i];
	return NULL;
}

static void append(char *buffer, const char *separator, const char *text)
{
	size_t length = strlen(buffer);

	snprintf(buffer + length, VALUE_TEXT_SIZE - length, "%s%s", length ? separator : "", text);
}

/* Like the kernel: the first names that fit take their bits, and what is left over is a number. */
static void name_flags(const struct value_names *names, uint64_t flags, char *buffer)
{
	char rest[24];

	if (!flags)
		append(buffer, "", names->otherwise ? names->otherwise : "0");
	for (const struct value_name *item = names->items; item < names->items + names->count; item++) {
		if (item->value && (flags & item->value) == item->value) {
			append(buffer, names->separator, item->name);
			flags &= ~item->value;
		}
	}
	snprintf(rest, sizeof(rest), "0x%" PRIx64, flags);
	if (flags)
		append(buffer, names->separator, rest);
}

static const char *name_enum(const struct value_names *names, uint64_t value)
{
	for (size_t i = 0; i < names->count; i++)
		if ((names->items[i].value & names->mask) == value)
			return names->items[i].name;
	return names->otherwise;
}

static const char *name_value(const struct value_names *names, uint64_t number, bool is_signed, char *buffer)
{
	uint64_t named = number >> names->shift & names->mask, rest = number ^ named << names->shift;
	const char *name = names->separator ? "" : name_enum(names, named);
	char whole[24];

	if (!name)
		return NULL;
	snprintf(buffer, VALUE_TEXT_SIZE, "%s", name);
	if (names->separator)
		name_flags(names, named, buffer);
	snprintf(whole, sizeof(whole), "(0x%" PRIx64 ")", number);
	/* The names cover only some of its bits. */
	if (rest && !(is_signed && rest == ~names->mask))
		append(buffer, " ", whole);
	return buffer;
}

const char *tracepoint_value_text(const struct tracepoint *tracepoint, const struct tracepoint_value *value,
				  char buffer[VALUE_TEXT_SIZE])
{
	const struct tracepoint_field *field = &tracepoint->type->fields[value->field];

	if (value->text)
		return value->text;
	if (field->names)
		return name_value(field->names, value->number, field->kind == FIELD_SIGNED, buffer);
	if (field->kind == FIELD_DEVICE)
		snprintf(buffer, VALUE_TEXT_SIZE, "%u,%u", major(value->number), minor(value->number));
	else if (field->kind == FIELD_HEX || field->kind == FIELD_SYMBOL)
		snprintf(buffer, VALUE_TEXT_SIZE, "0x%" PRIx64, value->number);
	else
		return NULL;
	return buffer;
}
