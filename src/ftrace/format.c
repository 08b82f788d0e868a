#include "ftrace/format.h"

#include "base/error.h"
#include "ftrace/print_fmt.h"
#include "tracepoint_records.h"

#define OWN_FORMAT(name, fields, print)                                                                      \
	"name: " name "\nID: 0\nformat:\n\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n" fields  \
	"\nprint fmt: " print "\n"
#define SYSCALL_ID "\tfield:long id;\toffset:8;\tsize:8;\tsigned:1;\n"

/* Our handlers build these records, so the layout is ours whatever the kernel's is. */
static const struct {
	const char *path;
	const char *text;
} own_formats[] = {
	{ "raw_syscalls/sys_enter",
	  OWN_FORMAT("sys_enter", SYSCALL_ID "\tfield:u64 args[6];\toffset:16;\tsize:48;\tsigned:0;\n",
		     "\"%ld\", REC->id") },
	{ "raw_syscalls/sys_exit",
	  OWN_FORMAT("sys_exit", SYSCALL_ID "\tfield:long ret;\toffset:16;\tsize:8;\tsigned:1;\n",
		     "\"%ld\", REC->id") },
	{ "ftrace/print",
	  OWN_FORMAT("print", "\tfield:__data_loc char[] buf;\toffset:16;\tsize:4;\tsigned:0;\n",
		     "\"%s\", __get_str(buf)") },
};

DEFINE_SCOPED(struct tep_handle, tep_free)

static bool is_word_size(unsigned size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

static enum field_shape shape_by_type(const struct tep_format_field *field)
{
	const char *type = field->type;

	if (strstr(type, "cpumask_t"))
		return SHAPE_CPUS;
	if (!(field->flags & (TEP_FIELD_IS_ARRAY | TEP_FIELD_IS_DYNAMIC))) {
		if (!is_word_size((unsigned)field->size))
			return SHAPE_BYTES;
		if (strcmp(type, "dev_t") == 0)
			return SHAPE_DEVICE;
		return strchr(type, '*') ? SHAPE_HEX : SHAPE_NUMBER;
	}
	if (strstr(type, "char") && !strstr(type, "unsigned") && !strchr(type, '*'))
		return SHAPE_TEXT;
	return field->elementsize > 1 && is_word_size(field->elementsize) ? SHAPE_ARRAY : SHAPE_BYTES;
}

/* The kernel adds copies of user memory to system calls' records, but only after BPF has run. */
static bool is_reachable(const struct tep_format_field *field, const char *group)
{
	return field->size > 0 && !(field->flags & TEP_FIELD_IS_DYNAMIC && strcmp(group, "syscalls") == 0);
}

static int add_field(const struct format_parser *parser, struct format *format,
		     const struct tep_format_field *in, struct schedscope_error *err)
{
	struct format_field *field = &format->fields[format->field_count++];
	bool is_dynamic = in->flags & TEP_FIELD_IS_DYNAMIC;

	if (in->offset < COMMON_FIELDS_SIZE || in->size > TRACEPOINT_RAW_LIMIT - in->offset ||
	    (is_dynamic && in->size != sizeof(uint32_t)))
		return error_set(err, -E2BIG, "field '%s' of %s/%s lies outside the %d bytes that we copy",
				 in->name, format->group, format->name, TRACEPOINT_RAW_LIMIT);
	*field = (struct format_field){
		.name = string_pool_copy(parser->strings, in->name, strlen(in->name)),
		.c_type = string_pool_copy(parser->strings, in->type, strlen(in->type)),
		.offset = (uint16_t)in->offset,
		.size = (uint16_t)in->size,
		.element_size = (uint16_t)in->elementsize,
		.dynamic_base = (uint16_t)(in->flags & TEP_FIELD_IS_RELATIVE ? in->offset + in->size : 0),
		.is_signed = in->flags & TEP_FIELD_IS_SIGNED,
		.storage = is_dynamic ? STORED_DYNAMIC : STORED_IN_PLACE,
		.shape = shape_by_type(in),
	};
	format->fixed_size = MAX(format->fixed_size, (uint32_t)(in->offset + in->size));
	return field->name && field->c_type ? 0 : error_no_memory(err);
}

int format_from_event(const struct format_parser *parser, const struct tep_event *event, struct format **out,
		      struct schedscope_error *err)
{
	const char *group = event->system;

	/* libtraceevent counts the fields only once it has parsed them all. */
	if (event->format.fields && !event->format.nr_fields)
		return error_set(err, -EBADMSG, "the format of %s/%s cannot be understood", group,
				 event->name);
	if (event->format.nr_fields > TRACEPOINT_MAX_FIELDS / 2)
		return error_set(err, -EBADMSG, "%s/%s has more than %d fields", group, event->name,
				 TRACEPOINT_MAX_FIELDS / 2);

	SCOPED(format_free)
	struct format *format =
		calloc(1, sizeof(*format) + (size_t)event->format.nr_fields * sizeof(struct format_field));

	if (!format || !(format->group = string_pool_copy(parser->strings, group, strlen(group))) ||
	    !(format->name = string_pool_copy(parser->strings, event->name, strlen(event->name))))
		return error_no_memory(err);
	format->id = (uint32_t)event->id;
	format->fixed_size = COMMON_FIELDS_SIZE;
	for (const struct tep_format_field *field = event->format.fields; field; field = field->next) {
		int rc = is_reachable(field, group) ? add_field(parser, format, field, err) : 0;

		if (rc < 0)
			return rc;
	}
	if (!print_fmt_apply(parser, &event->print_fmt, format))
		return error_no_memory(err);
	*out = MOVE(format);
	return 0;
}

int format_parse(const struct format_parser *parser, const char *group, const char *text, struct format **out,
		 struct schedscope_error *err)
{
	SCOPED(tep_free) struct tep_handle *handle = tep_alloc();
	struct tep_event *event = NULL;

	if (!handle)
		return error_no_memory(err);
	tep_set_long_size(handle, sizeof(long));

	/* If libtraceevent fails only on the print format, the fields are whole and the event is usable. */
	enum tep_errno failure = tep_parse_format(handle, &event, text, strlen(text), group);

	if (failure && failure != TEP_ERRNO__READ_PRINT_FAILED)
		event = NULL;
	if (!event)
		return error_set(err, -EBADMSG, "a format file of %s, '%.*s', cannot be understood", group,
				 (int)strcspn(text, "\n"), text);
	return format_from_event(parser, event, out, err);
}

int format_load(const struct format_parser *parser, const struct tracefs *tracefs,
		const struct tracefs_event *event, struct format **out, struct schedscope_error *err)
{
	SCOPED(free) char *text = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(own_formats); i++)
		if (strcmp(event->path, own_formats[i].path) == 0)
			return format_parse(parser, event->group, own_formats[i].text, out, err);

	int rc = tracefs_read_format(tracefs, event, &text, err);

	return rc < 0 ? rc : format_parse(parser, event->group, text, out, err);
}

void format_free(struct format *format)
{
	for (size_t i = 0; format && i < format->field_count; i++)
		free(format->fields[i].names);
	free(format);
}
