#include "input/raw_events.h"

#include "event/tracepoint_builder.h"
#include "ftrace/record_decode.h"
#include "input/sched_record.h"
#include "tracepoint_records.h"

enum {
	STATE_BITS = 16,
	BYTES_PER_FIELD = 128,
	LOWEST_PRIO = 140
};

struct raw_type {
	enum sched_kind kind;
	struct record_decoder decoder; /* It has no format if we cannot read the event. */
	const struct format_field *fields[SLOT_COUNT];
	char state_letters[STATE_BITS]; /* By bit of prev_state, whose meanings have changed. */
	uint32_t marker_offset;		/* Not 0 for what programs write to trace_marker. */
};

static const struct tep_print_flag_sym *find_state_table(const struct tep_event *event)
{
	for (const struct tep_print_arg *top = event->print_fmt.args; top; top = top->next) {
		const struct tep_print_arg *arg = top;

		/* It is the first branch of `prev_state & MASK ? __print_flags(...) : "R"`. */
		if (arg->type == TEP_PRINT_OP && (arg = arg->op.right) && arg->type == TEP_PRINT_OP)
			arg = arg->op.left;
		if (arg && arg->type == TEP_PRINT_FLAGS)
			return arg->flags.flags;
	}
	return NULL;
}

static void take_state_letters(struct raw_type *type, const struct tep_event *event)
{
	for (const struct tep_print_flag_sym *entry = find_state_table(event); entry; entry = entry->next) {
		uint64_t bit = entry->value && entry->str ? strtoull(entry->value, NULL, 0) : 0;

		if (bit && bit < 1 << STATE_BITS)
			type->state_letters[__builtin_ctzll(bit)] = entry->str[0];
	}
}

/* The bit above those that have letters marks a preemption. */
static uint16_t state_of(const struct raw_type *type, uint64_t state)
{
	char letters[STATE_BITS];
	size_t count = 0;

	if (!type->state_letters[0])
		return sched_state_of_number(state);
	for (state &= (1 << STATE_BITS) - 1; state; state &= state - 1) {
		char letter = type->state_letters[__builtin_ctzll(state)];

		letters[count++] = (char)(letter ? letter : '+');
	}
	return count ? sched_state_of_letters(letters, count) : SWITCH_RUNNABLE;
}

static void find_fields(struct raw_type *type, const struct format *format)
{
	for (enum sched_slot slot = 0; slot < SLOT_COUNT; slot++) {
		const char *name = sched_layouts[type->kind].fields[slot];
		const struct format_field *field = name ? format_find_field(format, name) : NULL;

		if (field && (field->shape >= SHAPE_TEXT) == (slot >= SLOT_NAME))
			type->fields[slot] = field;
	}
	if (type->kind != SCHED_KIND_RENAME && !type->fields[SLOT_PID])
		type->kind = SCHED_KIND_NONE;
}

/* Only our own handlers copy the string that a field points to. */
static void keep_pointers(struct format *format)
{
	for (struct format_field *field = format->fields; field < format->fields + format->field_count;
	     field++) {
		if (field->storage == STORED_POINTER) {
			field->storage = STORED_IN_PLACE;
			field->shape = SHAPE_HEX;
		}
	}
}

static void describe(struct raw_events *events, struct raw_type *type, struct tep_event *event)
{
	struct translator *translator = events->import->translator;
	struct model *model = translator->model;
	struct format *format;
	size_t before = model->strings.bytes;

	/* ftrace's own events hold stacks, function calls and printk's arguments, which no format describes.
	 */
	if (strcmp(event->system, "ftrace") == 0) {
		const struct tep_format_field *text = tep_find_field(event, "buf");

		type->marker_offset = text && strcmp(event->name, "print") == 0 ? (uint32_t)text->offset : 0;
		return;
	}
	if (format_from_event(&(struct format_parser){ .strings = &model->strings }, event, &format, NULL) <
	    0)
		return;
	keep_pointers(format);
	type->kind = sched_kind_named(format->name, strlen(format->name));
	find_fields(type, format);
	if (type->kind == SCHED_KIND_SWITCH)
		take_state_letters(type, event);
	if (translator->skip_tracepoints || !sched_kind_is_tracepoint(type->kind))
		type->decoder.format = format;
	else if (!record_decoder_init(&type->decoder, format, model_tracepoints(model)))
		translator->excess = "more fields in an event than the limit of 256";
	translate_charge(translator,
			 (ptrdiff_t)(model->strings.bytes - before + format->field_count * BYTES_PER_FIELD));
}

static const struct raw_type *type_of(struct raw_events *events, uint16_t id)
{
	struct raw_type *type = map_get(&events->types, id);

	if (type)
		return type;
	type = translate_entry(events->import->translator, &events->types, id, sizeof(*type));

	struct tep_event *event = type ? tep_find_event(events->tep, id) : NULL;

	if (event)
		describe(events, type, event);
	return type;
}

static ProtobufCBinaryData text_of(const struct format_field *field, const uint8_t *raw, size_t size)
{
	size_t start = field->offset, length = field->size;

	if (field->storage == STORED_DYNAMIC) {
		uint64_t word = record_read_number(raw + field->offset, sizeof(uint32_t), false);

		start = MIN(field->dynamic_base + DYNAMIC_OFFSET(word), size);
		length = MIN(DYNAMIC_SIZE(word), size - start);
	}
	return (ProtobufCBinaryData){ strnlen((const char *)raw + start, length), (uint8_t *)raw + start };
}

static void import_sched(struct import *import, const struct raw_type *type, struct event event,
			 const uint8_t *raw, size_t size)
{
	struct raw_header header = raw_header_of(raw);
	struct sched_record record = { .kind = type->kind,
				       .current = header.pid,
				       .context = header.flags & WAKE_ANY_IRQ };

	for (enum sched_slot slot = 0; slot < SLOT_COUNT; slot++) {
		const struct format_field *field = type->fields[slot];

		if (!field)
			continue;
		record.present |= (uint16_t)(1 << slot);
		if (slot < SLOT_NAME)
			record.numbers[slot] = (int64_t)record_read_number(raw + field->offset, field->size,
									   field->is_signed);
		else
			*(slot == SLOT_NAME ? &record.name : &record.old_name) = text_of(field, raw, size);
	}
	if (type->kind == SCHED_KIND_SWITCH)
		record.numbers[SLOT_STATE] = state_of(type, (uint64_t)record.numbers[SLOT_STATE]);
	sched_record_import(import, &record, event);
}

static const char *find_function(const void *tep, uint64_t address, uint64_t *start)
{
	const char *name = tep_find_function((struct tep_handle *)tep, address);

	if (name)
		*start = tep_find_function_address((struct tep_handle *)tep, address);
	return name;
}

void raw_events_marker(struct import *import, struct event event, const char *text, size_t size)
{
	struct translator *translator = import->translator;
	struct tracepoint_type *type =
		translator->skip_tracepoints ? NULL : translate_type_named(translator, text_bytes("print"));
	const struct tracepoint_field *field =
		type ? translate_field_named(translator, type, text_bytes("buf"), FIELD_TEXT) : NULL;
	struct tracepoint_builder builder;

	if (!field)
		return;
	tracepoint_builder_begin(&builder);
	tracepoint_builder_put_bytes(&builder, text, strnlen(text, size));
	tracepoint_builder_add_text(&builder, (size_t)(field - type->fields), 0);
	translate_push_tracepoint(translator, event, tracepoint_builder_finish(&builder, type, true));
}

void raw_events_import(struct raw_events *events, struct event event, const uint8_t *raw, size_t size)
{
	struct translator *translator = events->import->translator;
	struct raw_header header = raw_header_of(raw);
	const struct raw_type *type = type_of(events, header.type);

	if (!type || translator->excess)
		return;
	event.tid = header.pid;
	if (type->marker_offset && type->marker_offset <= size) {
		raw_events_marker(events->import, event, (const char *)raw + type->marker_offset,
				  size - type->marker_offset);
		return;
	}
	if (!type->decoder.format) {
		translator->left_out[LEFT_OUT_UNKNOWN_RECORDS]++;
		return;
	}
	if (size < type->decoder.format->fixed_size) {
		translator->damage = "an event that is shorter than its format says";
		return;
	}
	if (type->kind)
		import_sched(events->import, type, event, raw, size);
	if (!type->decoder.type)
		return;

	struct tracepoint *tracepoint =
		record_decode(&type->decoder, &(struct symbolizer){ find_function, events->tep }, raw, size);

	if (tracepoint)
		tracepoint->context = header.flags & WAKE_ANY_IRQ;
	translate_push_tracepoint(translator, event, tracepoint);
}

/* A switch has had this layout on every 64-bit kernel. */
void raw_events_guess(struct import *import, struct event event, const uint8_t *raw, size_t size)
{
	struct {
		struct raw_header header;
		char prev_comm[COMM_SIZE];
		int32_t prev_pid, prev_prio;
		uint64_t prev_state;
		char next_comm[COMM_SIZE];
		int32_t next_pid, next_prio;
	} in;
	bool has_its_size = size >= sizeof(in) && size < sizeof(in) + sizeof(uint64_t);

	if (has_its_size)
		memcpy(&in, raw, sizeof(in));
	if (!has_its_size || in.prev_pid != in.header.pid || in.prev_state >> STATE_BITS ||
	    !in.prev_comm[0] || in.prev_prio < -1 || in.prev_prio > LOWEST_PRIO || in.next_prio < -1 ||
	    in.next_prio > LOWEST_PRIO) {
		import->translator->left_out[LEFT_OUT_FORMATLESS_EVENTS]++;
		return;
	}
	sched_record_import(
		import,
		&(struct sched_record){ .kind = SCHED_KIND_SWITCH,
					.numbers = { [SLOT_OLD_PID] = in.prev_pid,
						     [SLOT_OLD_PRIO] = in.prev_prio,
						     [SLOT_STATE] = sched_state_of_number(in.prev_state),
						     [SLOT_PID] = in.next_pid,
						     [SLOT_PRIO] = in.next_prio },
					.name = { COMM_SIZE - 1, (uint8_t *)in.next_comm },
					.old_name = { COMM_SIZE - 1, (uint8_t *)in.prev_comm } },
		event);
}

static void free_type(void *pointer)
{
	struct raw_type *type = pointer;

	record_decoder_release(&type->decoder);
	free(type);
}

void raw_events_release(struct raw_events *events)
{
	map_release(&events->types, free_type);
}
