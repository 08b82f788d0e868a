#include "cli/flags.h"

#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/ui.h"

#define BLANKS " \t\r\n"

static const struct option *find_option(const struct flags *flags, int value)
{
	for (const struct option *option = flags->options; option->name; option++)
		if (option->val == value)
			return option;
	return NULL;
}

static const char *long_name(const struct flags *flags, int value)
{
	const struct option *option = find_option(flags, value);

	return option ? option->name : NULL;
}

bool flags_is_repeatable(const char *name)
{
	/* The last two explain for themselves why they go once. */
	static const char *const names[] = { "pid",  "tid",    "comm",	  "cgroup", "event",  "filter",
					     "poll", "stacks", "trigger", "keep",   "config", "settings" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (strcmp(name, names[i]) == 0)
			return true;
	return false;
}

/* Scripts and aliases rely on the last value winning. */
static void note_value(struct flags *flags, const struct option *option)
{
	size_t place = (size_t)(option - flags->options);

	if (!option->has_arg || place >= FLAGS_MOST_OPTIONS || flags_is_repeatable(option->name))
		return;
	if (flags->values[place] && strcmp(flags->values[place], optarg) != 0)
		ui_warn("--%s takes one value, so '%s' replaces '%s'", option->name, optarg,
			flags->values[place]);
	flags->values[place] = optarg;
}

static void explain_unknown(const struct flags *flags)
{
	const char *command = flags->argv[0], *known = long_name(flags, optopt);
	char word[64];
	struct suggestion suggestion = { .word = word };

	if (known) {
		ui_error("--%s takes no value; see 'schedscope %s --help'", known, command);
		return;
	}
	if (optopt) {
		ui_error("unknown option '-%c'; see 'schedscope %s --help'", optopt, command);
		return;
	}

	const char *typed = flags->argv[optind - 1] + strlen("--");

	snprintf(word, sizeof(word), "%.*s", (int)strcspn(typed, "="), typed);
	for (const struct option *option = flags->options; option->name; option++)
		suggestion_consider(&suggestion, option->name);
	if (suggestion.best)
		ui_error("unknown option '--%s'; did you mean '--%s'?", word, suggestion.best);
	else
		ui_error("unknown option '--%s'; see 'schedscope %s --help'", word, command);
}

int flags_next(struct flags *flags)
{
	char letters[128] = { flags->stop_at_operand ? '+' : '-', ':' }, *next = letters + 2;

	for (const struct option *option = flags->options; option->name; option++) {
		if (option->val < FLAGS_LONG_ONLY) {
			*next++ = (char)option->val;
			if (option->has_arg)
				*next++ = ':';
		}
	}

	int value = flags->only_operands_left
			    ? FLAGS_END
			    : getopt_long(flags->argc, flags->argv, letters, flags->options, NULL);

	if (value == FLAGS_END && !flags->stop_at_operand && optind < flags->argc) {
		flags->only_operands_left = true;
		optarg = flags->argv[optind++];
		return FLAGS_OPERAND;
	}
	if (value == ':') {
		ui_error("%s needs a value; see 'schedscope %s --help'", flags->argv[optind - 1],
			 flags->argv[0]);
		return FLAGS_ERROR;
	}
	if (value == FLAGS_ERROR)
		explain_unknown(flags);
	flags->name = long_name(flags, value);
	if (flags->name)
		note_value(flags, find_option(flags, value));
	return value;
}

bool flags_accept(const struct flags *flags, int rc, const struct schedscope_error *err)
{
	if (rc < 0)
		ui_error("--%s: %s", flags->name, err->message);
	return rc == 0;
}

bool flags_duration(const struct flags *flags, uint64_t *ns)
{
	struct schedscope_error err;

	return flags_accept(flags, units_parse_duration(optarg, ns, &err), &err);
}

static bool is_within(const struct flags *flags, uint64_t value, uint64_t least, uint64_t most,
		      struct short_text (*show)(uint64_t value))
{
	if (value >= least && value <= most)
		return true;
	ui_error("--%s must be at %s %s", flags->name, value < least ? "least" : "most",
		 show(value < least ? least : most).text);
	return false;
}

bool flags_duration_within(const struct flags *flags, uint64_t least, uint64_t most, uint64_t *ns)
{
	return flags_duration(flags, ns) && is_within(flags, *ns, least, most, units_duration);
}

bool flags_size_within(const struct flags *flags, uint64_t least, uint64_t most, uint64_t *bytes)
{
	struct schedscope_error err;

	return flags_accept(flags, units_parse_size(optarg, bytes, &err), &err) &&
	       is_within(flags, *bytes, least, most, units_size);
}

bool flags_number(const struct flags *flags, int32_t least, int32_t *number)
{
	char *end;
	long long value = strtoll(optarg, &end, 10);

	if (end == optarg || end[strspn(end, BLANKS)] || value < least || value > INT32_MAX) {
		ui_error("--%s: '%s' is not a whole number from %d to %d", flags->name, optarg, least,
			 INT32_MAX);
		return false;
	}
	*number = (int32_t)value;
	return true;
}

bool flags_ids(const struct flags *flags, struct id_list *ids)
{
	size_t before = ids->count;

	for (char *rest = optarg; (optarg = strsep(&rest, "," BLANKS));) {
		if (!*optarg)
			continue;
		if (!ARRAY_RESERVE(ids->items, ids->capacity, ids->count + 2)) {
			ui_error("out of memory");
			return false;
		}
		if (!flags_number(flags, 1, &ids->items[ids->count++]))
			return false;
	}
	if (ids->count == before)
		ui_error("--%s has no id; if a command such as pgrep gave the list, it found nothing",
			 flags->name);
	return ids->count > before;
}

bool flags_choice(const char *flag, const char *word, const char *const *names, size_t count, size_t *choice)
{
	char list[256] = "";

	for (size_t i = 0; i < count; i++) {
		if (names[i] && strcmp(word, names[i]) == 0) {
			*choice = i;
			return true;
		}
		if (names[i])
			text_append(list, sizeof(list), "%s%s", *list ? ", " : "", names[i]);
	}
	ui_error("--%s: '%s' is not one of %s", flag, word, list);
	return false;
}
