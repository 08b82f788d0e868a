#include "perfetto/tracepoints.h"

#include "perfetto/full_events.h"

/* Tags, lengths and numbers at their longest. */
enum {
	EVENT_OVERHEAD_BOUND = 160,
	ITEM_OVERHEAD_BOUND = 64
};

static size_t length_of(const char *text)
{
	return text ? strlen(text) : 0;
}

static size_t type_size_bound(const struct tracepoint_type *type)
{
	size_t size = EVENT_OVERHEAD_BOUND + strlen(type->name) + length_of(type->group);

	for (const struct tracepoint_field *field = type->fields; field < type->fields + type->field_count;
	     field++) {
		const struct value_names *names = field->names;

		size += ITEM_OVERHEAD_BOUND + strlen(field->name);
		size += names ? length_of(names->separator) + length_of(names->otherwise) : 0;
		for (size_t i = 0; names && i < names->count; i++)
			size += ITEM_OVERHEAD_BOUND + strlen(names->items[i].name);
	}
	return size;
}

size_t tracepoint_size_bound(const struct tracepoint *tracepoint)
{
	const struct tracepoint_type *type = tracepoint->type;
	size_t size = EVENT_OVERHEAD_BOUND + strlen(type->name) + (type->written ? 0 : type_size_bound(type));

	for (const struct tracepoint_value *value = tracepoint->values;
	     value < tracepoint->values + tracepoint->count; value++)
		size += ITEM_OVERHEAD_BOUND + strlen(type->fields[value->field].name) +
			length_of(value->text);
	return size;
}

static void add_names(struct schedscope_message *field, const struct value_names *names)
{
	struct schedscope_message table, entry;

	schedscope_message_begin(field, TRACEPOINT_FIELD__NAMES, &table);
	schedscope_message_uint(&table, VALUE_NAMES__MASK, names->mask);
	schedscope_message_uint(&table, VALUE_NAMES__SHIFT, names->shift);
	if (names->separator)
		schedscope_message_string(&table, VALUE_NAMES__SEPARATOR, names->separator);
	if (names->otherwise)
		schedscope_message_string(&table, VALUE_NAMES__OTHERWISE, names->otherwise);
	for (size_t i = 0; i < names->count; i++) {
		schedscope_message_begin(&table, VALUE_NAMES__ENTRY, &entry);
		schedscope_message_uint(&entry, INTERNED_STRING__IID, names->items[i].value);
		schedscope_message_string(&entry, INTERNED_STRING__STR, names->items[i].name);
		schedscope_message_end(&entry);
	}
	schedscope_message_end(&table);
}

void tracepoint_write_type(const struct packet_stream *out, const struct tracepoint_type *type)
{
	struct packet packet;
	struct schedscope_message entry,
		*declaration = packet_begin(&packet, out, 0, TRACE_PACKET__TRACEPOINT_TYPE);

	schedscope_message_string(declaration, TRACEPOINT_TYPE__NAME, type->name);
	if (type->group)
		schedscope_message_string(declaration, TRACEPOINT_TYPE__GROUP, type->group);
	if (type->unpaired)
		schedscope_message_uint(declaration, TRACEPOINT_TYPE__UNPAIRED, true);
	for (const struct tracepoint_field *field = type->fields; field < type->fields + type->field_count;
	     field++) {
		schedscope_message_begin(declaration, TRACEPOINT_TYPE__FIELD, &entry);
		schedscope_message_string(&entry, TRACEPOINT_FIELD__NAME, field->name);
		schedscope_message_uint(&entry, TRACEPOINT_FIELD__KIND, field->kind);
		if (field->names)
			add_names(&entry, field->names);
		schedscope_message_end(&entry);
	}
	packet_end(&packet);
}

/* A typed message has a number where the symbol goes. That stays the address, and also serves as its iid. */
static void add_typed(struct schedscope_message *message, const struct tracepoint *tracepoint,
		      const struct packet_stream *out, struct map *symbols)
{
	for (const struct tracepoint_value *value = tracepoint->values;
	     value < tracepoint->values + tracepoint->count; value++) {
		const struct tracepoint_field *field = &tracepoint->type->fields[value->field];

		if (value->text && field->kind != FIELD_SYMBOL) {
			schedscope_message_string(message, field->id, value->text);
			continue;
		}
		schedscope_message_uint(message, field->id, value->number);
		if (value->text && !map_get(symbols, value->number)) {
			map_put(symbols, value->number, symbols); /* Failing only repeats the name. */
			packets_write_symbol(out, value->number, value->text);
		}
	}
}

static void add_generic(struct schedscope_message *message, const struct tracepoint *tracepoint)
{
	schedscope_message_string(message, GENERIC_EVENT__EVENT_NAME, tracepoint->type->name);
	for (const struct tracepoint_value *value = tracepoint->values;
	     value < tracepoint->values + tracepoint->count; value++) {
		const struct tracepoint_field *field = &tracepoint->type->fields[value->field];

		if (value->text)
			generic_add_text(message, field->name, value->text);
		else
			generic_add_number(message, field->name, value->number, field->kind == FIELD_SIGNED);
	}
	if (tracepoint->truncated)
		generic_add_number(message, GENERIC_TRUNCATED, 1, false);
}

void tracepoint_write(struct bundle *bundle, const struct packet_stream *out, struct map *symbols,
		      uint64_t time, const struct event *event)
{
	const struct tracepoint *tracepoint = event->tracepoint;
	struct tracepoint_type *type = tracepoint->type;
	struct full_event full;

	if (!type->written)
		tracepoint_write_type(out, type);
	type->written = true;
	if (!bundle_begin_event(bundle, &full, time, event->tid,
				tracepoint->typed ? type->id : FTRACE_EVENT__GENERIC))
		return;
	if (tracepoint->typed)
		add_typed(&full.payload, tracepoint, out, symbols);
	else
		add_generic(&full.payload, tracepoint);
	schedscope_message_end(&full.payload);
	if (tracepoint->context != WAKE_UNKNOWN)
		schedscope_message_uint(&full.envelope, FTRACE_EVENT__CONTEXT, tracepoint->context);
	schedscope_message_end(&full.envelope);
}
