/* A command is a table of flags. Parsing, help, files of settings, man pages and completion all follow it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct flag;

/* `value` is NULL for a flag that takes none. Prints the error if it fails. */
typedef bool flag_parser(const struct flag *flag, char *value, void *target);

/* Returns the word at that index, or NULL past the last. */
typedef const char *word_list(size_t index);

/* A row is a flag, a piece of the help's text, or another table. A zeroed row ends a table. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): rows give the first four members by position. */
struct flag {
	const char *name;
	char letter;	   /* The short form; 0 for none. */
	const char *value; /* What the help calls the value; NULL if the flag takes none. */
	const char *help;  /* NULL leaves the flag out of the help. A newline continues in the same column. */
	flag_parser *parse;
	size_t offset; /* The parser's target is that far into the command's request. */
	uint64_t least;
	uint64_t most;
	uint64_t bits;
	word_list *choices;
	bool repeats; /* A second value does not replace the first. */
	bool is_command_line_only;
	unsigned column; /* Where the help begins, if not in the usual column. A title sets the usual one. */

	const char *text;
	const struct flag *table;
	bool is_unlisted; /* The help leaves that table out. */
};

/* In place of help: the flag shares the line of the next one. */
#define AS_THE_NEXT ""

#define HELP_TEXT(words, usual_column)                                                                       \
	{                                                                                                    \
		.text = (words), .column = (usual_column)                                                    \
	}
#define HELP_FLAG                                                                                            \
	{                                                                                                    \
		"help", 'h', NULL, "show this help", .is_command_line_only = true                            \
	}

struct command {
	const char *name;
	const char *summary;
	const struct flag *flags;
	flag_parser *take_operand; /* Its target is the whole request. */
	/* If set, the first operand that it does not accept ends the flags, as "--" does. */
	bool (*is_own_operand)(const char *word);
	word_list *first_operands;   /* For completion; can be NULL. */
	void (*print_preface)(void); /* Prints the start of the help, if the table does not hold it. */
};

enum {
	FLAG_LIMIT = 128
};

/* A table's flags, with those of the tables that it includes. */
struct flag_list {
	const struct flag *items[FLAG_LIMIT];
	size_t count;
};

void flag_list_fill(struct flag_list *list, const struct flag *table);

/* Returns the index of the flag with that name, or the count. */
size_t flag_list_find(const struct flag_list *list, const char *name);

/* Returns the name that a mistyped one is close to, or NULL. */
const char *flag_list_suggest(const struct flag_list *list, const char *name);

static inline bool flag_apply(const struct flag *flag, char *value, void *request)
{
	return flag->parse(flag, value, (char *)request + flag->offset);
}

/* Whether a second value takes the place of the first. */
static inline bool flag_is_replaced(const struct flag *flag)
{
	return flag->value && !flag->repeats;
}
