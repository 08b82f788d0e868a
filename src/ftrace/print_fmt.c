#include "ftrace/print_fmt.h"

#include <ctype.h>

#include "base/text.h"

#include "tracepoint_records.h"

struct interpreter {
	const struct format_parser *parser;
	struct format *format;
	size_t string_pointers;
	bool failed; /* An allocation has failed. */
};

/* An operand is some bits of a field. */
struct operand {
	struct format_field *field; /* NULL if the expression is anything else. */
	uint64_t mask;
	uint32_t shift;
};

static const struct tep_print_arg *uncast(const struct tep_print_arg *arg)
{
	while (arg && arg->type == TEP_PRINT_TYPE)
		arg = arg->typecast.item;
	return arg;
}

static bool is_operator(const struct tep_print_arg *arg, const char *op)
{
	return arg && arg->type == TEP_PRINT_OP && strcmp(arg->op.op, op) == 0;
}

static bool value_of_word(const struct interpreter *interpreter, const char *word, uint64_t *value)
{
	const struct format_parser *parser = interpreter->parser;

	if (word && isdigit((unsigned char)word[*word == '-'])) {
		*value = strtoull(word, NULL, 0);
		return true;
	}
	return word && parser->find_enumerator && parser->find_enumerator(parser->context, word, value);
}

/* Evaluates as much as masks need: 0xff, (1 << 3) - 1, A | B. */
// NOLINTNEXTLINE(misc-no-recursion): no deeper than libtraceevent's own parser went.
static bool constant_of(const struct interpreter *interpreter, const struct tep_print_arg *arg,
			uint64_t *value)
{
	uint64_t left, right;

	arg = uncast(arg);
	if (arg && arg->type == TEP_PRINT_ATOM)
		return value_of_word(interpreter, arg->atom.atom, value);
	if (!arg || arg->type != TEP_PRINT_OP || !constant_of(interpreter, arg->op.left, &left) ||
	    !constant_of(interpreter, arg->op.right, &right))
		return false;
	*value = is_operator(arg, "<<")	 ? left << right % 64
		 : is_operator(arg, "-") ? left - right
					 : left | right;
	return is_operator(arg, "<<") || is_operator(arg, "-") || is_operator(arg, "|");
}

static struct format_field *field_named(const struct interpreter *interpreter, const char *name)
{
	return name ? (struct format_field *)format_find_field(interpreter->format, name) : NULL;
}

static struct format_field *field_of(const struct interpreter *interpreter, const struct tep_print_arg *arg)
{
	arg = uncast(arg);
	if (arg && arg->type == TEP_PRINT_DYNAMIC_ARRAY && arg->dynarray.field)
		return field_named(interpreter, arg->dynarray.field->name);
	return arg && arg->type == TEP_PRINT_FIELD ? field_named(interpreter, arg->field.name) : NULL;
}

static struct operand operand_of(const struct interpreter *interpreter, const struct tep_print_arg *arg)
{
	uint64_t mask = UINT64_MAX, shift = 0;

	if (is_operator(arg = uncast(arg), "&") && constant_of(interpreter, arg->op.right, &mask))
		arg = uncast(arg->op.left);
	if (is_operator(arg, ">>") && constant_of(interpreter, arg->op.right, &shift))
		arg = arg->op.left;

	struct format_field *field = field_of(interpreter, arg);

	if (!field || field->shape > SHAPE_HEX || field->names || shift >= 64)
		return (struct operand){ 0 };
	return (struct operand){ field, mask & UINT64_MAX >> (64 - 8 * field->size), (uint32_t)shift };
}

static const char *keep(struct interpreter *interpreter, const char *text)
{
	const char *copy = text ? string_pool_copy(interpreter->parser->strings, text, strlen(text)) : NULL;

	interpreter->failed |= text && !copy;
	return copy;
}

static struct value_names *add_names(struct interpreter *interpreter, struct operand operand, size_t capacity)
{
	struct value_names *names =
		operand.field ? calloc(1, sizeof(*names) + capacity * sizeof(struct value_name)) : NULL;

	interpreter->failed |= operand.field && !names;
	if (!names)
		return NULL;
	names->mask = operand.mask;
	names->shift = operand.shift;
	return operand.field->names = names;
}

/* Takes __print_flags() or __print_symbolic(). */
static struct value_names *take_table(struct interpreter *interpreter, const struct tep_print_arg *arg)
{
	bool are_flags = arg->type == TEP_PRINT_FLAGS;
	const struct tep_print_flag_sym *entries = are_flags ? arg->flags.flags : arg->symbol.symbols;
	size_t count = 0;

	for (const struct tep_print_flag_sym *entry = entries; entry; entry = entry->next)
		count++;

	struct value_names *names =
		add_names(interpreter,
			  operand_of(interpreter, are_flags ? arg->flags.field : arg->symbol.field), count);

	if (names && are_flags)
		names->separator = keep(interpreter, arg->flags.delim ? arg->flags.delim : "");
	for (const struct tep_print_flag_sym *entry = entries; names && entry; entry = entry->next) {
		struct value_name *item = &names->items[names->count];

		/* A table can end with a null name, which libtraceevent reads as "0". */
		if (value_of_word(interpreter, entry->value, &item->value) &&
		    (item->name = keep(interpreter, entry->str)))
			names->count += strcmp(item->name, "0") != 0;
	}
	return names;
}

static bool is_table(const struct tep_print_arg *arg)
{
	return arg && (arg->type == TEP_PRINT_FLAGS || arg->type == TEP_PRINT_SYMBOL);
}

/* Takes `field ? TABLE : "none"` and `field ? "handled" : "unhandled"`. */
static void take_choice(struct interpreter *interpreter, const struct tep_print_arg *arg)
{
	if (!is_operator(arg->op.right, ":"))
		return;

	const struct tep_print_arg *yes = uncast(arg->op.right->op.left),
				   *no = uncast(arg->op.right->op.right);
	struct operand condition = operand_of(interpreter, arg->op.left);
	const char *if_zero = no && no->type == TEP_PRINT_ATOM ? keep(interpreter, no->atom.atom) : NULL;
	struct value_names *names;

	if (is_table(yes) && (names = take_table(interpreter, yes))) {
		if (names->separator && condition.field && condition.field->names == names)
			names->otherwise = if_zero;
	} else if (yes && yes->type == TEP_PRINT_ATOM && if_zero && *if_zero && *yes->atom.atom &&
		   field_of(interpreter, arg->op.left) && (names = add_names(interpreter, condition, 1))) {
		names->items[names->count++].name = if_zero;
		names->otherwise = keep(interpreter, yes->atom.atom);
	}
}

static void take_array_conversion(struct format_field *field, const char *conversion)
{
	if (*conversion == 's' && field->shape == SHAPE_BYTES)
		field->shape = SHAPE_TEXT;
	else if (text_starts_with(conversion, "pI4"))
		field->shape = SHAPE_IPV4;
	else if (text_starts_with(conversion, "pI6"))
		field->shape = SHAPE_IPV6;
	else if (text_starts_with(conversion, "pIS"))
		field->shape = SHAPE_SOCKET_ADDRESS;
	else if (*conversion == 'p')
		field->shape = SHAPE_BYTES;
}

/* `conversion` starts at the letter that ends a %. */
static void take_conversion(struct interpreter *interpreter, struct format_field *field,
			    const char *conversion)
{
	bool is_pointer =
		field->size == sizeof(uint64_t) && strcmp(interpreter->format->group, "syscalls") != 0;

	if (field->shape >= SHAPE_TEXT) {
		take_array_conversion(field, conversion);
	} else if (is_pointer && *conversion == 's' &&
		   interpreter->string_pointers < TRACEPOINT_MAX_STRINGS) {
		interpreter->string_pointers++;
		field->storage = STORED_POINTER;
		field->shape = SHAPE_TEXT;
	} else if (is_pointer && (text_starts_with(conversion, "ps") || text_starts_with(conversion, "pS"))) {
		field->shape = conversion[1] == 's' ? SHAPE_FUNCTION : SHAPE_CODE_ADDRESS;
	} else if (field->shape == SHAPE_NUMBER && strchr("pxX", *conversion)) {
		field->shape = SHAPE_HEX;
	}
}

static void take_argument(struct interpreter *interpreter, const struct tep_print_arg *arg,
			  const char *conversion)
{
	struct format_field *field;

	if (is_table(arg)) {
		take_table(interpreter, arg);
	} else if (is_operator(arg, "?") && *conversion == 's') {
		take_choice(interpreter, arg);
	} else if (arg->type == TEP_PRINT_BITMASK || arg->type == TEP_PRINT_CPUMASK) {
		if ((field = field_named(interpreter, arg->bitmask.bitmask)) &&
		    field->storage == STORED_DYNAMIC)
			field->shape = SHAPE_CPUS;
	} else if (arg->type == TEP_PRINT_HEX || arg->type == TEP_PRINT_HEX_STR) {
		if ((field = field_of(interpreter, arg->hex.field)) && field->shape == SHAPE_TEXT)
			field->shape = SHAPE_BYTES;
	} else if ((field = field_of(interpreter, arg))) {
		take_conversion(interpreter, field, conversion);
	}
}

bool print_fmt_apply(const struct format_parser *parser, const struct tep_print_fmt *print,
		     struct format *format)
{
	struct interpreter interpreter = { .parser = parser, .format = format };
	const struct tep_print_arg *arg = print->args;

	for (const char *next = print->format; arg && next && (next = strchr(next, '%')); next++) {
		/* A width or a precision of * takes an argument of its own. */
		while (*++next && strchr("#0123456789-+ .*hlLzZjt", *next))
			arg = *next == '*' && arg ? arg->next : arg;
		if (!*next || !arg)
			break;
		if (*next == '%')
			continue;
		if (uncast(arg))
			take_argument(&interpreter, uncast(arg), next);
		arg = arg->next;
	}
	return !interpreter.failed;
}
