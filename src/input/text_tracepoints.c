#include "input/text_tracepoints.h"

#include <ctype.h>

#include <schedscope/ftrace.h>

#include "event/tracepoint_builder.h"

struct making {
	struct translator *translator;
	struct tracepoint_type *type;
	bool typed;
	struct tracepoint_builder builder;
};

static bool is_text_field(const struct making *making, const struct tracepoint_field *field)
{
	return schedscope_ftrace_event_by_id(making->type->id)->fields[field->id].type ==
	       SCHEDSCOPE_FTRACE_STRING;
}

static void add_value(struct making *making, ProtobufCBinaryData name, struct text_span text)
{
	struct text_span rest = text;
	int64_t number = 0;
	/* A pointer is printed as 8 or 16 hex digits, with no 0x. */
	bool is_number = span_take_number(&rest, 10, &number) && !span_size(rest) &&
			 (*text.start != '0' || span_size(text) < 8 || text.start[1] == 'x');
	const struct tracepoint_field *field = translate_field_named(making->translator, making->type, name,
								     is_number ? FIELD_SIGNED : FIELD_TEXT);

	if (!field) {
		making->builder.truncated = true;
		return;
	}
	is_number &= field->kind != FIELD_TEXT;
	making->typed = making->typed && field->id && is_text_field(making, field) != is_number;
	if (is_number) {
		tracepoint_builder_add_number(&making->builder, (size_t)(field - making->type->fields),
					      (uint64_t)number);
		return;
	}
	tracepoint_builder_put_bytes(&making->builder, text.start, span_size(text));
	tracepoint_builder_add_text(&making->builder, (size_t)(field - making->type->fields), 0);
}

/* Returns the name of a field that the text starts with, which is empty unless "=" follows it. */
static struct text_span key_at(struct text_span text)
{
	const char *end = text.start;

	while (end < text.end && (isalnum((unsigned char)*end) || *end == '_'))
		end++;
	return (struct text_span){ text.start, end < text.end && *end == '=' ? end : text.start };
}

/* A value ends before the next "name=", or before a remark such as "[ns]". */
static const char *value_end(struct text_span text)
{
	for (const char *blank = text.start; (blank = memchr(blank, ' ', (size_t)(text.end - blank)));
	     blank++)
		if (span_size(key_at((struct text_span){ blank + 1, text.end })) ||
		    (text.end - blank > 1 && blank[1] == '[' && isdigit((unsigned char)blank[-1])))
			return blank;
	return text.end;
}

static void add_pairs(struct making *making, struct text_span text)
{
	for (struct text_span key; span_size(key = key_at(text));) {
		struct text_span value = { key.end + 1,
					   value_end((struct text_span){ key.end + 1, text.end }) };

		text.start = value.end;
		if (making->type->role == ROLE_IRQ_EXIT && bytes_are(span_bytes(key), "ret") &&
		    span_size(value) > 1)
			value = span_of(bytes_are(span_bytes(value), "handled") ? "1" : "0");
		add_value(making, span_bytes(key), value);
		if (span_take(&text, " [")) {
			const char *closing = memchr(text.start, ']', span_size(text));

			text.start = closing ? closing + 1 : text.end;
		}
		span_skip_blanks(&text);
	}
}

/* The kernel's text names a softirq in a remark, and reports look for the name on the field. */
static void name_softirqs(struct making *making)
{
	static const char *const vectors[] = { "HI",	   "TIMER",   "NET_TX", "NET_RX",  "BLOCK",
					       "IRQ_POLL", "TASKLET", "SCHED",	"HRTIMER", "RCU" };
	struct tracepoint_field *field = making->type->fields;

	if (!field || field->names)
		return;
	field->names = calloc(1, sizeof(*field->names) + ARRAY_SIZE(vectors) * sizeof(struct value_name));
	if (!field->names)
		return;
	field->names->mask = UINT32_MAX;
	for (size_t i = 0; i < ARRAY_SIZE(vectors); i++)
		field->names->items[field->names->count++] = (struct value_name){ i, vectors[i] };
}

/* Takes "NR 0 (3, 7ffd, ...)" and "NR 0 = 4". */
static void add_system_call(struct making *making, struct text_span text)
{
	const char *blank = memchr(text.start, ' ', span_size(text));

	if (!blank)
		return;
	add_value(making, text_bytes("id"), (struct text_span){ text.start, blank });
	text.start = blank;
	if (span_take(&text, " = "))
		add_value(making, text_bytes("ret"), text);
}

void text_tracepoint_import(struct import *import, const struct text_line *line, struct event event)
{
	struct making making;
	struct text_span fields = line->fields;

	making.translator = import->translator;
	making.type = translate_type_named(making.translator, span_bytes(line->name));
	if (!making.type)
		return;
	making.typed = making.type->id;
	tracepoint_builder_begin(&making.builder);
	if (making.type->role == ROLE_SOFTIRQ_ENTER || making.type->role == ROLE_SOFTIRQ_EXIT)
		name_softirqs(&making);
	if ((making.type->role == ROLE_SYSCALL_ENTER || making.type->role == ROLE_SYSCALL_EXIT) &&
	    span_take(&fields, "NR "))
		add_system_call(&making, fields);
	else if (span_size(key_at(fields)))
		add_pairs(&making, fields);
	else if (span_size(fields) && !making.type->role)
		add_value(&making, text_bytes("text"), fields);
	/* Reports and flows would take the fields that these lack for zeros. */
	if (making.type->role && (!making.typed || !making.builder.count)) {
		making.translator->left_out[LEFT_OUT_UNKNOWN_RECORDS]++;
		return;
	}

	struct tracepoint *tracepoint = tracepoint_builder_finish(&making.builder, making.type, making.typed);

	if (tracepoint)
		tracepoint->context = line->context;
	translate_push_tracepoint(making.translator, event, tracepoint);
}
