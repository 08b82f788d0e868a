#include "event/tracepoint.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/sysmacros.h>

#include "base/macros.h"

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
