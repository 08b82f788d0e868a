#include "session/pbtxt.h"

#include <ctype.h>
#include <string.h>

#include "base/array.h"
#include "base/error.h"
#include "base/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
	MAX_DEPTH = 32,
	VALUE_LIMIT = 4096
};

struct place {
	uint32_t line;
	uint32_t column;
};

struct parser {
	struct pbtxt *tree;
	const char *next;
	struct place place; /* The place of `next`. Columns count characters. */
	int depth;
	struct schedscope_error *err;
};

static void advance(struct parser *parser)
{
	char passed = *parser->next++;

	if (passed == '\n' || (passed == '\r' && *parser->next != '\n'))
		parser->place = (struct place){ parser->place.line + 1, 1 };
	else
		parser->place.column += (*parser->next & 0xc0) != 0x80;
}

static void skip_space(struct parser *parser)
{
	for (bool in_comment = false; *parser->next; advance(parser)) {
		in_comment = *parser->next == '#' || (in_comment && !strchr("\r\n", *parser->next));
		if (!in_comment && !isspace((unsigned char)*parser->next))
			return;
	}
}

static bool accept(struct parser *parser, char token)
{
	skip_space(parser);
	if (*parser->next != token)
		return false;
	advance(parser);
	return true;
}

static int mistake_at(const struct parser *parser, struct place place, const char *problem)
{
	return error_set(parser->err, -EINVAL, "%u:%u: %s", place.line, place.column, problem);
}

static int expected(const struct parser *parser, const char *what)
{
	uint32_t character = 0;
	int length = (int)text_decode_utf8(parser->next, &character);
	char found[32] = "the end of the file";

	if (character >= 0x80 && length)
		snprintf(found, sizeof(found), "'%.*s' (U+%04X)", length, parser->next, character);
	else if (character)
		snprintf(found, sizeof(found), "'%c'", *parser->next);
	return error_set(parser->err, -EINVAL, "%u:%u: expected %s, and found %s", parser->place.line,
			 parser->place.column, what, found);
}

/* Returns NULL if there is no word. Sets *rc if that is for want of memory. */
static const char *read_word(struct parser *parser, const char *punctuation, int *rc)
{
	const char *start = parser->next;

	while (isalnum((unsigned char)*parser->next) || (*parser->next && strchr(punctuation, *parser->next)))
		advance(parser);
	if (parser->next == start)
		return NULL;

	const char *word = string_pool_copy(&parser->tree->strings, start, (size_t)(parser->next - start));

	if (!word)
		*rc = error_no_memory(parser->err);
	return word;
}

/* Takes what follows a backslash. */
static char read_escape(struct parser *parser)
{
	static const char letters[] = "abfnrtv", meanings[] = "\a\b\f\n\r\t\v";
	const char *letter = strchr(letters, *parser->next);
	bool is_hex = *parser->next == 'x';
	char digits[4] = "", *end = digits, plain = *parser->next;

	strncat(digits, parser->next + is_hex, is_hex ? 2 : 3);

	long code = isxdigit((unsigned char)*digits) ? strtol(digits, &end, is_hex ? 16 : 8) : 0;
	size_t length = (size_t)(end - digits);

	for (size_t i = 0; i < MAX(length + is_hex, 1); i++)
		advance(parser);
	return (char)(length ? code : letter ? meanings[letter - letters] : plain);
}

/* Strings that follow each other are one. */
static int read_string(struct parser *parser, const char **out)
{
	char text[VALUE_LIMIT];
	size_t size = 0;

	for (char quote; (quote = *parser->next) == '"' || quote == '\'';
	     advance(parser), skip_space(parser)) {
		struct place start = parser->place;

		for (advance(parser); *parser->next != quote;) {
			char character = *parser->next;

			if (strchr("\r\n", character) || (character == '\\' && !parser->next[1]))
				return mistake_at(parser, start,
						  "this string has no closing quote on its line");
			if (size == sizeof(text))
				return mistake_at(parser, start,
						  "this string is longer than the limit of 4096 bytes");
			advance(parser);
			text[size++] = (char)(character == '\\' ? read_escape(parser) : character);
		}
	}
	*out = string_pool_copy(&parser->tree->strings, text, size);
	return *out ? 0 : error_no_memory(parser->err);
}

static int add_node(struct parser *parser, const char *key, const char *value, struct place place)
{
	struct pbtxt *tree = parser->tree;

	if (!ARRAY_RESERVE(tree->nodes, tree->capacity, tree->count + 1))
		return error_no_memory(parser->err);
	tree->nodes[tree->count] =
		(struct pbtxt_node){ key, value, tree->count + 1, place.line, place.column };
	tree->count++;
	return 0;
}

// NOLINTBEGIN(misc-no-recursion): MAX_DEPTH bounds it.
static int read_field(struct parser *parser);

/* `closer` is a NUL for the whole text. */
static int read_block(struct parser *parser, const char *key, char closer, struct place start)
{
	size_t index = parser->tree->count;
	int rc = add_node(parser, key, NULL, start);

	if (++parser->depth > MAX_DEPTH)
		return mistake_at(parser, start, "blocks are nested deeper than the limit of 32");
	for (skip_space(parser); rc == 0 && *parser->next != closer; skip_space(parser))
		rc = *parser->next ? read_field(parser)
				   : mistake_at(parser, start, "this block is never closed");
	if (rc < 0)
		return rc;
	if (closer)
		advance(parser);
	parser->depth--;
	parser->tree->nodes[index].end = parser->tree->count;
	return 0;
}

static int read_value(struct parser *parser, const char *key)
{
	const char *value = NULL;
	int rc = 0;

	skip_space(parser);

	struct place start = parser->place;

	if (accept(parser, '{'))
		return read_block(parser, key, '}', start);
	if (accept(parser, '<'))
		return read_block(parser, key, '>', start);
	if (*parser->next == '"' || *parser->next == '\'')
		rc = read_string(parser, &value);
	else if (!(value = read_word(parser, "_+-.", &rc)) && rc == 0)
		return expected(parser, "a value or {");
	return rc < 0 ? rc : add_node(parser, key, value, start);
}

static int read_field(struct parser *parser)
{
	int rc = 0;
	const char *key = isdigit((unsigned char)*parser->next) ? NULL : read_word(parser, "_", &rc);

	if (!key)
		return rc < 0 ? rc : expected(parser, "the name of a setting");
	accept(parser, ':');
	if (!accept(parser, '[')) {
		rc = read_value(parser, key);
	} else {
		for (bool more = true; rc == 0 && !accept(parser, ']'); more = accept(parser, ','))
			rc = more ? read_value(parser, key) : expected(parser, "a comma or ]");
	}
	if (rc == 0 && !accept(parser, ','))
		accept(parser, ';');
	return rc;
}
// NOLINTEND(misc-no-recursion)

int pbtxt_parse(struct pbtxt *tree, const char *text, struct schedscope_error *err)
{
	struct parser parser = { .tree = tree, .next = text, .place = { 1, 1 }, .err = err };

	if (text_starts_with(text, BYTE_ORDER_MARK))
		parser.next += strlen(BYTE_ORDER_MARK);
	return read_block(&parser, "", '\0', parser.place);
}

const struct pbtxt_node *pbtxt_find(const struct pbtxt *tree, const struct pbtxt_node *block, const char *key)
{
	const struct pbtxt_node *found = NULL;

	PBTXT_FOR_EACH(tree, block, child)
		if (child->value && strcmp(child->key, key) == 0)
			found = child;
	return found;
}

void pbtxt_release(struct pbtxt *tree)
{
	free(tree->nodes);
	string_pool_release(&tree->strings);
}
