/* Command-line parsing that all commands share. Each function has printed the error if it fails. */
#pragma once

#include <getopt.h>
#include <stdbool.h>
#include <stdint.h>

enum {
	FLAGS_END = -1,
	FLAGS_ERROR = '?',
	FLAGS_OPERAND = 1,
	FLAGS_LONG_ONLY = 256
};

struct flags {
	int argc;
	char **argv;
	const struct option *options; /* A value below FLAGS_LONG_ONLY is also the short flag. */
	bool stop_at_operand;	      /* Otherwise operands come back as FLAGS_OPERAND, in order. */
	bool only_operands_left;
	const char *name; /* The long name of the flag last returned. */
};

/* Returns the next flag's value, with its argument in optarg. */
int flags_next(struct flags *flags);

/* These read the argument of the flag last returned. */
bool flags_duration(const struct flags *flags, uint64_t *ns);
bool flags_size(const struct flags *flags, uint64_t *bytes);
bool flags_number(const struct flags *flags, int32_t least, int32_t *number);
