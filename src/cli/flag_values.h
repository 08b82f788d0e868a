/* The usual kinds of value that flags take. Each function has printed the error if it fails. */
#pragma once

#include <schedscope/common.h>

#include "base/string_list.h"
#include "cli/flag_table.h"

/* A zeroed struct is empty. */
struct id_list {
	int32_t *items; /* Ends with 0. */
	size_t count;
	size_t capacity;
};

/*
 * These go in a row of a table, and say which member of the request gets the value. The table's file defines
 * FLAG_REQUEST as the request's type. A member of the wrong type does not compile.
 */
#define TO_MEMBER(parser, type, member)                                                                      \
	.parse = (parser), .offset = _Generic(((FLAG_REQUEST *)NULL)->member, __typeof__(type)               \
					      : offsetof(FLAG_REQUEST, member))
#define AS_TRUE(member) TO_MEMBER(flag_set_true, bool, member)
#define AS_BITS(member, set) TO_MEMBER(flag_set_bits, uint64_t, member), .bits = (set)
#define AS_TEXT(member) TO_MEMBER(flag_keep_text, const char *, member)
#define AS_TEXTS(member) TO_MEMBER(flag_add_text, struct string_list, member), .repeats = true
#define AS_IDS(member) TO_MEMBER(flag_add_ids, struct id_list, member), .repeats = true
#define AS_NUMBER(member, from, to)                                                                          \
	TO_MEMBER(flag_read_number, int32_t, member), .least = (from), .most = (to)
#define AS_DURATION(member, from, to)                                                                        \
	TO_MEMBER(flag_read_duration, uint64_t, member), .least = (from), .most = (to)
#define AS_SIZE(member, from, to) TO_MEMBER(flag_read_size, uint64_t, member), .least = (from), .most = (to)

flag_parser flag_set_true, flag_set_bits, flag_keep_text, flag_add_text, flag_read_number, flag_read_duration,
	flag_read_size;

/* Adds a list of ids, as perf takes it and as ps, pidof and pgrep print it. */
flag_parser flag_add_ids;

/* For a flag's own parser, where the limits are not those of its row. */
bool flag_number(const struct flag *flag, const char *value, int32_t least, int32_t *number);
bool flag_duration(const struct flag *flag, const char *value, uint64_t least, uint64_t most, uint64_t *ns);
bool flag_size(const struct flag *flag, const char *value, uint64_t least, uint64_t most, uint64_t *bytes);

/* Finds the word among the flag's choices. */
bool flag_choice(const struct flag *flag, const char *word, size_t *choice);

/* Finds the word among the names, of which some can be NULL. */
bool flag_word_among(const char *flag, const char *word, const char *const *names, size_t count,
		     size_t *choice);

/* Reports the outcome of parsing a value some other way. */
bool flag_accept(const struct flag *flag, int rc, const struct schedscope_error *err);

/* Reports whether there was memory to keep a value. */
bool flag_was_kept(bool was_kept);
