/* Command-line parsing that all commands share. Each function has printed the error if it fails. */
#pragma once

#include <getopt.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <schedscope/common.h>

enum {
	FLAGS_END = -1,
	FLAGS_ERROR = '?',
	FLAGS_OPERAND = 1,
	FLAGS_LONG_ONLY = 256,
	FLAGS_MOST_OPTIONS = 128
};

struct flags {
	int argc;
	char **argv;
	const struct option *options; /* A value below FLAGS_LONG_ONLY is also the short flag. */
	bool stop_at_operand;	      /* Otherwise operands come back as FLAGS_OPERAND, in order. */
	bool only_operands_left;
	const char *name;			/* The long name of the flag last returned. */
	const char *values[FLAGS_MOST_OPTIONS]; /* What each option has been given, by its place. */
};

/* A zeroed struct is empty. */
struct id_list {
	int32_t *items; /* Ends with 0. */
	size_t count;
	size_t capacity;
};

/* Returns the next flag's value, with its argument in optarg. Refuses a second value where one would be lost.
 */
int flags_next(struct flags *flags);

/* These read the argument of the flag last returned. */
bool flags_duration(const struct flags *flags, uint64_t *ns);
bool flags_duration_within(const struct flags *flags, uint64_t least, uint64_t most, uint64_t *ns);
bool flags_size_within(const struct flags *flags, uint64_t least, uint64_t most, uint64_t *bytes);
bool flags_number(const struct flags *flags, int32_t least, int32_t *number);

/* Adds a list of ids, as perf takes it and as ps, pidof and pgrep print it. */
bool flags_ids(const struct flags *flags, struct id_list *ids);

/* Whether a second value of the long option adds to the first. */
bool flags_is_repeatable(const char *name);

/* Reports the outcome of parsing that argument some other way. */
bool flags_accept(const struct flags *flags, int rc, const struct schedscope_error *err);

/* Finds a flag's word among the names, of which some can be NULL. */
bool flags_choice(const char *flag, const char *word, const char *const *names, size_t count, size_t *choice);
