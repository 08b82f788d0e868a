#include "ftrace/filter.h"

#include <ctype.h>

#include "base/error.h"
#include "base/text.h"

enum {
	MAX_NESTING = 32,
	NAME_SIZE = 64
};

/*
 * An expression's jumps that have no target yet. They are indexed by its outcome and then by a test's, with a
 * bit for each test.
 */
struct exits {
	uint64_t jumps[2][2];
};

struct compiler {
	const char *text;
	const char *next;
	const struct format *format;
	struct tracepoint_plan *plan;
	struct globs *globs;
	size_t text_tests;
	int nesting;
	struct schedscope_error *err;
};

static const struct operator_info {
	const char *text;
	enum filter_comparison comparison;
	bool inverted;
} operators[] = {
	{ "==", FILTER_EQUAL, false },	{ "!=", FILTER_EQUAL, true }, { "<=", FILTER_GREATER, true },
	{ ">=", FILTER_LESS, true },	{ "<", FILTER_LESS, false },  { ">", FILTER_GREATER, false },
	{ "&", FILTER_ANY_BIT, false }, { "~", FILTER_EQUAL, false }, { "!~", FILTER_EQUAL, true },
};

/* Every event has these fields, unless one of its own has the name. */
static const struct {
	const char *name;
	enum filter_source source;
} common_fields[] = {
	{ "common_pid", FILTER_TID }, { "common_cpu", FILTER_CPU }, { "cpu", FILTER_CPU },
	{ "CPU", FILTER_CPU },	      { "comm", FILTER_COMM },	    { "COMM", FILTER_COMM },
};

static int mistake(const struct compiler *compiler, const char *problem)
{
	return error_set(compiler->err, -EINVAL, "filter '%.200s', column %td: %s", compiler->text,
			 compiler->next - compiler->text + 1, problem);
}

static bool accept(struct compiler *compiler, const char *token)
{
	while (isspace((unsigned char)*compiler->next))
		compiler->next++;
	if (!text_starts_with(compiler->next, token))
		return false;
	compiler->next += strlen(token);
	return true;
}

static int unknown_field(const struct compiler *compiler, const char *name)
{
	const struct format *format = compiler->format;
	struct suggestion suggestion = { .word = name };
	char fields[256] = "";

	for (size_t i = 0; i < format->field_count; i++) {
		suggestion_consider(&suggestion, format->fields[i].name);
		text_append(fields, sizeof(fields), "%s, ", format->fields[i].name);
	}
	for (size_t i = 0; i < ARRAY_SIZE(common_fields); i++)
		suggestion_consider(&suggestion, common_fields[i].name);
	if (suggestion.best)
		return error_set(compiler->err, -ENOENT, "%s/%s has no field '%s'; did you mean '%s'?",
				 format->group, format->name, name, suggestion.best);
	return error_set(compiler->err, -ENOENT, "%s/%s has no field '%s'; it has %scommon_pid, CPU and COMM",
			 format->group, format->name, name, fields);
}

static int aim_at_field(const struct compiler *compiler, const struct format_field *field,
			struct filter_test *test)
{
	test->offset = field->offset;
	test->size = field->size;
	if (field->shape > SHAPE_TEXT)
		return mistake(compiler,
			       "only numbers and strings can be compared, and this field is an array");
	if (field->shape < SHAPE_TEXT) {
		test->source = FILTER_NUMBER;
		test->sign = field->is_signed ? UINT64_C(1) << 63 : 0;
	} else if (field->storage == STORED_IN_PLACE) {
		test->source = FILTER_TEXT;
	} else {
		test->source = FILTER_DYNAMIC_TEXT;
		test->size = field->dynamic_base;
	}
	return 0;
}

static int read_field(struct compiler *compiler, struct filter_test *test)
{
	size_t length = 0;
	char name[NAME_SIZE];

	while (isalnum((unsigned char)compiler->next[length]) || compiler->next[length] == '_')
		length++;
	if (!length)
		return mistake(compiler, "expected the name of a field");
	snprintf(name, sizeof(name), "%.*s", (int)length, compiler->next);
	compiler->next += length;
	if (*compiler->next == '.')
		return mistake(compiler, ".ustring and .function are not supported");

	const struct format_field *field = format_find_field(compiler->format, name);

	if (field)
		return aim_at_field(compiler, field, test);
	for (size_t i = 0; i < ARRAY_SIZE(common_fields); i++) {
		if (strcmp(name, common_fields[i].name) == 0) {
			test->source = (uint8_t)common_fields[i].source;
			test->size = sizeof(uint32_t);
			return 0;
		}
	}
	return unknown_field(compiler, name);
}

static int read_text(struct compiler *compiler, const struct operator_info *op, struct filter_test *test)
{
	const char *start = compiler->next, *end = start + strcspn(start, " \t\n()&|");
	bool quoted = *start == '"' || *start == '\'';

	if (op->comparison != FILTER_EQUAL)
		return mistake(compiler, "a string is compared with ==, != or ~");
	if (quoted && !(end = strchr(start + 1, *start)))
		return mistake(compiler, "this quote is not closed");
	if (end == start)
		return mistake(compiler, "expected a string");
	if (++compiler->text_tests > FILTER_MAX_TEXT_TESTS)
		return mistake(compiler, "more than the limit of 8 comparisons of strings");

	int glob = globs_add(compiler->globs, start + quoted, (size_t)(end - start - quoted),
			     !strchr(op->text, '~'), compiler->err);

	test->value = (uint32_t)glob;
	compiler->next = end + quoted;
	return MIN(glob, 0);
}

static int read_number(struct compiler *compiler, const struct operator_info *op, struct filter_test *test)
{
	bool negative = *compiler->next == '-';
	unsigned spare = 64 - 8U * test->size;
	char *end;

	if (strchr(op->text, '~'))
		return mistake(compiler, "~ matches strings, and this field is a number");
	errno = 0;

	uint64_t magnitude = strtoull(compiler->next + negative, &end, 0);
	uint64_t most = negative ? (UINT64_MAX >> spare >> 1) + 1 : UINT64_MAX >> spare;

	if (!isdigit((unsigned char)compiler->next[negative]) || isalnum((unsigned char)*end) || *end == '.')
		return mistake(compiler, "expected a whole number, such as 4096, -1 or 0x1f");
	if (errno || magnitude > most)
		return mistake(compiler, "this number does not fit the field");
	if (op->comparison == FILTER_ANY_BIT)
		test->sign = 0;
	test->value = (negative ? -magnitude : magnitude) << spare ^ test->sign;
	compiler->next = end;
	return 0;
}

static int compile_test(struct compiler *compiler, struct exits *exits)
{
	uint32_t index = compiler->plan->test_count;
	const struct operator_info *op = operators;

	if (index == FILTER_MAX_TESTS)
		return mistake(compiler, "more than the limit of 48 comparisons");

	struct filter_test *test = &compiler->plan->tests[compiler->plan->test_count++];
	int rc = read_field(compiler, test);

	if (rc < 0)
		return rc;
	while (op < operators + ARRAY_SIZE(operators) && !accept(compiler, op->text))
		op++;
	if (op == operators + ARRAY_SIZE(operators))
		return mistake(compiler, "expected ==, !=, <, <=, >, >=, & or ~");
	accept(compiler, "");
	test->comparison = (uint8_t)op->comparison;
	*exits = (struct exits){ 0 };
	exits->jumps[op->inverted][false] = exits->jumps[!op->inverted][true] = UINT64_C(1) << index;
	return test->source >= FILTER_TEXT ? read_text(compiler, op, test) : read_number(compiler, op, test);
}

static void set_target(struct compiler *compiler, uint64_t jumps[2], uint32_t target)
{
	for (size_t outcome = 0; outcome < 2; outcome++) {
		for (size_t i = 0; i < FILTER_MAX_TESTS; i++)
			if (jumps[outcome] >> i & 1)
				compiler->plan->tests[i].next[outcome] = (uint8_t)target;
		jumps[outcome] = 0;
	}
}

// NOLINTBEGIN(misc-no-recursion): MAX_NESTING bounds it.
static int compile_list(struct compiler *compiler, bool is_conjunction, struct exits *exits);

static int compile_term(struct compiler *compiler, struct exits *exits)
{
	bool inverted = false;
	int rc;

	while (accept(compiler, "!"))
		inverted = !inverted;
	if (!accept(compiler, "(")) {
		rc = compile_test(compiler, exits);
	} else if (++compiler->nesting > MAX_NESTING) {
		return mistake(compiler, "more than the limit of 32 open parentheses");
	} else {
		rc = compile_list(compiler, false, exits);
		compiler->nesting--;
		if (rc == 0 && !accept(compiler, ")"))
			return mistake(compiler, "expected &&, || or )");
	}
	if (rc == 0 && inverted) {
		struct exits plain = *exits;

		memcpy(exits->jumps[false], plain.jumps[true], sizeof(plain.jumps[true]));
		memcpy(exits->jumps[true], plain.jumps[false], sizeof(plain.jumps[false]));
	}
	return rc;
}

/* A conjunction goes on to its next part while the parts hold, and a disjunction while they fail. */
static int compile_list(struct compiler *compiler, bool is_conjunction, struct exits *exits)
{
	*exits = (struct exits){ 0 };
	do {
		struct exits part;

		set_target(compiler, exits->jumps[is_conjunction], compiler->plan->test_count);

		int rc = is_conjunction ? compile_term(compiler, &part) : compile_list(compiler, true, &part);

		if (rc < 0)
			return rc;
		for (size_t i = 0; i < 4; i++)
			exits->jumps[i / 2][i % 2] |= part.jumps[i / 2][i % 2];
	} while (accept(compiler, is_conjunction ? "&&" : "||"));
	return 0;
}
// NOLINTEND(misc-no-recursion)

int filter_compile(const char *text, const struct format *format, struct tracepoint_plan *plan,
		   struct globs *globs, struct schedscope_error *err)
{
	struct compiler compiler = {
		.text = text, .next = text, .format = format, .plan = plan, .globs = globs, .err = err
	};
	struct exits exits;
	int rc = compile_list(&compiler, false, &exits);

	if (rc == 0 && *compiler.next)
		rc = mistake(&compiler, "expected && or ||");
	if (rc < 0) {
		plan->test_count = 0;
		return rc;
	}
	set_target(&compiler, exits.jumps[false], FILTER_REJECT);
	set_target(&compiler, exits.jumps[true], FILTER_ACCEPT);
	return 0;
}
