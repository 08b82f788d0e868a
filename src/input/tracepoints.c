/* Translates typed and generic ftrace events into tracepoints, with the types and symbols that they refer to.
 */
#include <schedscope/ftrace.h>

#include "base/macros.h"
#include "event/tracepoint_builder.h"
#include "input/translator.h"
#include "input/wire.h"

enum {
	FIELD_ID_LIMIT = 64,
	PROTOBUF_INT64 = 3,
	PROTOBUF_INT32 = 5
};

/* How to read one field of FtraceEvent. */
struct layout {
	struct tracepoint_type *type;
	const struct schedscope_ftrace_event *message; /* NULL if the trace itself described it. */
	uint16_t places[FIELD_ID_LIMIT]; /* By field id: one more than its index in the type, or 0. */
};

static const char *pooled(struct translator *translator, bool present, ProtobufCBinaryData text)
{
	return present ? string_pool_get(&translator->model->strings, translate_string(translator, text))
		       : NULL;
}

static ptrdiff_t bytes_of(const struct translator *translator, const struct tracepoint_type *type)
{
	const struct model *model = translator->model;

	return (ptrdiff_t)(model->strings.bytes +
			   model->tracepoint_types.count * translate_entry_bytes(sizeof(*type)) +
			   (type ? type->field_capacity * sizeof(*type->fields) : 0));
}

struct tracepoint_type *translate_type_named(struct translator *translator, ProtobufCBinaryData name)
{
	ptrdiff_t before = bytes_of(translator, NULL);
	struct tracepoint_type *type = translator->excess
					       ? NULL
					       : tracepoint_type_get(model_tracepoints(translator->model),
								     (const char *)name.data, name.len);

	translator->model->out_of_memory |= !type;
	translate_charge(translator, bytes_of(translator, NULL) - before);
	return type;
}

struct tracepoint_field *translate_field_named(struct translator *translator, struct tracepoint_type *type,
					       ProtobufCBinaryData name, enum field_kind kind_if_new)
{
	ptrdiff_t before = bytes_of(translator, type);
	struct tracepoint_field *field =
		translator->excess ? NULL
				   : tracepoint_field_get(model_tracepoints(translator->model), type,
							  (const char *)name.data, name.len, kind_if_new);

	translate_charge(translator, bytes_of(translator, type) - before);
	return field;
}

static struct value_names *copy_names(struct translator *translator, const Pb__ValueNames *in)
{
	struct value_names *names = calloc(1, sizeof(*names) + in->n_entry * sizeof(struct value_name));

	translator->model->out_of_memory |= !names;
	if (!names)
		return NULL;
	names->mask = in->mask;
	names->shift = in->shift % 64;
	names->separator = pooled(translator, in->has_separator, in->separator);
	names->otherwise = pooled(translator, in->has_otherwise, in->otherwise);
	for (size_t i = 0; i < in->n_entry; i++) {
		names->items[names->count] =
			(struct value_name){ in->entry[i]->iid, pooled(translator, true, in->entry[i]->str) };
		names->count += names->items[names->count].name != NULL;
	}
	return names;
}

void translate_tracepoint_type(struct translator *translator, const Pb__TracepointType *in)
{
	struct tracepoint_type *type = translate_type_named(translator, in->name);

	if (!type)
		return;
	type->group = pooled(translator, in->has_group, in->group);
	type->unpaired |= in->unpaired;
	for (size_t i = 0; i < in->n_field; i++) {
		const Pb__TracepointField *declared = in->field[i];
		struct tracepoint_field *field =
			translate_field_named(translator, type, declared->name, FIELD_UNSIGNED);

		if (!field)
			return;
		field->kind = declared->kind < FIELD_KIND_COUNT ? declared->kind : FIELD_UNSIGNED;
		translate_charge(translator, -(ptrdiff_t)malloc_usable_size(field->names));
		free(field->names);
		field->names = declared->names ? copy_names(translator, declared->names) : NULL;
		translate_charge(translator, (ptrdiff_t)malloc_usable_size(field->names));
	}
}

void translate_symbols(struct translator *translator, const Pb__InternedData *tables)
{
	for (size_t i = 0; i < tables->n_kernel_symbols; i++) {
		const Pb__InternedString *symbol = tables->kernel_symbols[i];

		if (symbol->sleep_facts && translator->info.format_version) {
			translate_interned_sleep(translator, symbol->iid, symbol->sleep_facts);
			continue;
		}

		uintptr_t id = translate_string(translator, symbol->str);

		if (!map_get(&translator->symbols, symbol->iid))
			translate_charge(translator, (ptrdiff_t)translate_entry_bytes(0));
		translator->model->out_of_memory |=
			id && !map_put(&translator->symbols, symbol->iid, (void *)id);
	}
}

/* Perfetto's collector declares no types, and interns only these. */
static bool may_be_symbol(const struct translator *translator, const struct tracepoint_field *field)
{
	return field->kind == FIELD_SYMBOL ||
	       (!translator->info.format_version &&
		(strcmp(field->name, "function") == 0 || strcmp(field->name, "shrink") == 0));
}

static void add_number(struct translator *translator, struct tracepoint_builder *builder,
		       struct tracepoint_field *field, size_t place, uint64_t number)
{
	uintptr_t id =
		may_be_symbol(translator, field) ? (uintptr_t)map_get(&translator->symbols, number) : 0;
	const char *name = string_pool_get(&translator->model->strings, (uint32_t)id);

	if (!name) {
		tracepoint_builder_add_number(builder, place, number);
		return;
	}
	field->kind = FIELD_SYMBOL;
	tracepoint_builder_put_bytes(builder, name, strlen(name));
	/* Its numbers change their meaning from one packet to the next. */
	tracepoint_builder_add_text(builder, place,
				    translator->info.format_version ? number : IID_IO_SCHEDULE + id);
}

static void add_text(struct tracepoint_builder *builder, size_t place, const uint8_t *text, size_t size)
{
	if (size)
		tracepoint_builder_put_bytes(builder, text, strnlen((const char *)text, size));
	tracepoint_builder_add_text(builder, place, 0);
}

static struct layout *add_layout(struct translator *translator, uint32_t id, ProtobufCBinaryData name)
{
	struct tracepoint_type *type = translate_type_named(translator, name);
	struct layout *layout =
		type ? translate_entry(translator, &translator->layouts, id, sizeof(*layout)) : NULL;

	if (layout)
		*layout = (struct layout){ .type = type };
	return layout;
}

void translate_generic_descriptor(struct translator *translator, const Pb__GenericDescriptor *in)
{
	const Pb__MessageDescriptor *message = in->event_descriptor;
	struct layout *layout = message ? add_layout(translator, in->field_id, message->name) : NULL;

	if (layout && in->has_group_name)
		layout->type->group = pooled(translator, true, in->group_name);
	for (size_t i = 0; layout && i < message->n_field; i++) {
		const Pb__FieldDescriptor *declared = message->field[i];
		bool is_signed = declared->type == PROTOBUF_INT64 || declared->type == PROTOBUF_INT32;
		const struct tracepoint_field *field = translate_field_named(
			translator, layout->type, declared->name, is_signed ? FIELD_SIGNED : FIELD_UNSIGNED);

		if (field && declared->number < FIELD_ID_LIMIT)
			layout->places[declared->number] = (uint16_t)(field - layout->type->fields + 1);
	}
}

/* Returns NULL if nothing describes that field of FtraceEvent. */
static const struct layout *layout_of(struct translator *translator, uint32_t id)
{
	const struct schedscope_ftrace_event *message = schedscope_ftrace_event_by_id(id);
	struct layout *layout = map_get(&translator->layouts, id);

	if (layout || !message)
		return layout;
	layout = add_layout(translator, id, text_bytes(message->name));
	if (!layout)
		return NULL;
	layout->message = message;
	for (size_t i = 0; i < layout->type->field_count; i++)
		if (layout->type->fields[i].id && layout->type->fields[i].id < FIELD_ID_LIMIT)
			layout->places[layout->type->fields[i].id] = (uint16_t)(i + 1);
	return layout;
}

/* Returns whether a typed message could still hold the tracepoint. */
static bool add_field(struct translator *translator, struct tracepoint_builder *builder,
		      const struct layout *layout, const struct wire_field *frame, const uint8_t *payload)
{
	uint64_t id = frame->tag >> 3;

	if (id >= FIELD_ID_LIMIT || !layout->places[id]) {
		translator->left_out[LEFT_OUT_UNKNOWN_FIELDS]++;
		return true;
	}

	size_t place = layout->places[id] - 1U;

	if ((frame->tag & 7) == WIRE_VARINT) {
		add_number(translator, builder, &layout->type->fields[place], place, frame->varint);
	} else if (!layout->message || layout->message->fields[id].type == SCHEDSCOPE_FTRACE_STRING) {
		add_text(builder, place, payload, frame->size);
	} else {
		tracepoint_builder_put_hex(builder, payload, frame->size);
		tracepoint_builder_add_text(builder, place, 0);
		return false;
	}
	return true;
}

static struct tracepoint *read_message(struct translator *translator, struct tracepoint_builder *builder,
				       const ProtobufCMessageUnknownField *in)
{
	const struct layout *layout = layout_of(translator, in->tag);
	size_t position = 0;
	uint64_t size;

	if (!layout || in->wire_type != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
		return NULL;

	bool typed = layout->message != NULL;

	wire_read_varint(in->data, in->len, &position, &size);
	for (struct wire_field frame; position < in->len; position += frame.header_size + frame.size) {
		const uint8_t *bytes = in->data + position;

		if (wire_read_field(bytes, in->len - position, &frame) != WIRE_FIELD_WHOLE ||
		    frame.size > in->len - position - frame.header_size) {
			translator->damage = "a tracepoint that does not decode";
			return NULL;
		}
		typed &= add_field(translator, builder, layout, &frame, bytes + frame.header_size);
	}

	struct tracepoint *tracepoint = tracepoint_builder_finish(builder, layout->type, typed);

	translator->model->out_of_memory |= !tracepoint;
	return tracepoint;
}

static struct tracepoint *read_generic(struct translator *translator, struct tracepoint_builder *builder,
				       const Pb__GenericEvent *in)
{
	struct tracepoint_type *type = translate_type_named(translator, in->event_name);

	for (size_t i = 0; type && i < in->n_field; i++) {
		const Pb__GenericField *value = in->field[i];
		enum field_kind kind = value->has_str_value   ? FIELD_TEXT
				       : value->has_int_value ? FIELD_SIGNED
							      : FIELD_UNSIGNED;
		const struct tracepoint_field *field =
			bytes_are(value->name, GENERIC_TRUNCATED)
				? NULL
				: translate_field_named(translator, type, value->name, kind);

		if (!field)
			builder->truncated = true;
		else if (kind == FIELD_TEXT)
			add_text(builder, (size_t)(field - type->fields), value->str_value.data,
				 value->str_value.len);
		else
			tracepoint_builder_add_number(builder, (size_t)(field - type->fields),
						      kind == FIELD_SIGNED ? (uint64_t)value->int_value
									   : value->uint_value);
	}

	struct tracepoint *tracepoint = type ? tracepoint_builder_finish(builder, type, false) : NULL;

	translator->model->out_of_memory |= !tracepoint;
	return tracepoint;
}

bool translate_tracepoint(struct translator *translator, const Pb__FtraceEvent *in, struct event *event)
{
	struct tracepoint_builder builder;

	tracepoint_builder_begin(&builder);
	event->tracepoint = in->generic ? read_generic(translator, &builder, in->generic) : NULL;
	if (!in->generic && in->base.n_unknown_fields)
		event->tracepoint = read_message(translator, &builder, &in->base.unknown_fields[0]);
	if (!event->tracepoint)
		return false;
	event->kind = EVENT_TRACEPOINT;
	event->tid = (int32_t)in->pid;
	if (in->has_context)
		event->tracepoint->context = (uint16_t)in->context;
	return true;
}

void translate_push_tracepoint(struct translator *translator, struct event event,
			       struct tracepoint *tracepoint)
{
	event.kind = EVENT_TRACEPOINT;
	event.tracepoint = tracepoint;
	if (tracepoint)
		translate_push(translator, translate_full_lane(translator, event.cpu), &event);
	else
		translator->model->out_of_memory = true;
}
