#include "cli/command_line.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

#include "cli/help.h"
#include "cli/ui.h"

/* What getopt_long() returns, besides a flag's letter. */
enum {
	FOUND_END = -1,
	FOUND_OPERAND = 1,
	FOUND_UNKNOWN = '?',
	FOUND_NO_VALUE = ':',
	FOUND_LONG_ONLY = 256 /* The flag's index is added to this. */
};

struct parser {
	const struct command *command;
	char **argv;
	void *request;
	struct flag_list flags;
	struct option options[FLAG_LIMIT + 1];
	char letters[2 * FLAG_LIMIT + 3];
	const char *values[FLAG_LIMIT]; /* What each flag was last given. */
};

static void prepare(struct parser *parser)
{
	char *letters = stpcpy(parser->letters, parser->command->is_own_operand ? "+:" : "-:");

	flag_list_fill(&parser->flags, parser->command->flags);
	for (size_t i = 0; i < parser->flags.count; i++) {
		const struct flag *flag = parser->flags.items[i];

		parser->options[i] =
			(struct option){ flag->name, flag->value ? required_argument : no_argument, NULL,
					 flag->letter ? flag->letter : FOUND_LONG_ONLY + (int)i };
		if (flag->letter)
			*letters++ = flag->letter;
		if (flag->letter && flag->value)
			*letters++ = ':';
	}
}

/* Returns the count if no flag has that code. */
static size_t index_of(const struct parser *parser, int code)
{
	size_t index = 0;

	while (index < parser->flags.count && parser->options[index].val != code)
		index++;
	return index;
}

static int explain_unknown(const struct parser *parser)
{
	const char *command = parser->command->name;
	size_t known = index_of(parser, optopt);
	char word[64];

	if (known < parser->flags.count)
		return ui_usage_error("--%s takes no value; see 'schedscope %s --help'",
				      parser->options[known].name, command);
	if (optopt)
		return ui_usage_error("unknown option '-%c'; see 'schedscope %s --help'", optopt, command);

	const char *typed = parser->argv[optind - 1] + strlen("--");

	snprintf(word, sizeof(word), "%.*s", (int)strcspn(typed, "="), typed);

	const char *meant = flag_list_suggest(&parser->flags, word);

	if (meant)
		return ui_usage_error("unknown option '--%s'; did you mean '--%s'?", word, meant);
	return ui_usage_error("unknown option '--%s'; see 'schedscope %s --help'", word, command);
}

static int take_operand(const struct parser *parser, char *word)
{
	return parser->command->take_operand(NULL, word, parser->request) ? COMMAND_PROCEED : EXIT_USAGE;
}

static int take_flag(struct parser *parser, size_t index)
{
	const struct flag *flag = parser->flags.items[index];
	const char *earlier = parser->values[index];

	if (flag->letter == 'h') {
		help_print(parser->command);
		return EXIT_SUCCESS;
	}
	/* Scripts and aliases rely on the last value winning. */
	if (earlier && flag_is_replaced(flag) && strcmp(earlier, optarg) != 0)
		ui_warn("--%s takes one value, so '%s' replaces '%s'", flag->name, optarg, earlier);
	parser->values[index] = optarg;
	return flag_apply(flag, optarg, parser->request) ? COMMAND_PROCEED : EXIT_USAGE;
}

static int take(struct parser *parser, int code)
{
	switch (code) {
	case FOUND_OPERAND:
		return take_operand(parser, optarg);
	case FOUND_UNKNOWN:
		return explain_unknown(parser);
	case FOUND_NO_VALUE:
		return ui_usage_error("%s needs a value; see 'schedscope %s --help'",
				      parser->argv[optind - 1], parser->command->name);
	default:
		return take_flag(parser, index_of(parser, code));
	}
}

static bool stopped_at_own_operand(const struct command *command, int argc, char **argv)
{
	return command->is_own_operand && optind < argc && strcmp(argv[optind - 1], "--") != 0 &&
	       command->is_own_operand(argv[optind]);
}

int command_line_parse(const struct command *command, int argc, char **argv, void *request, char ***rest)
{
	struct parser parser = { .command = command, .argv = argv, .request = request };
	int status = COMMAND_PROCEED;

	prepare(&parser);
	while (status == COMMAND_PROCEED) {
		int code = getopt_long(argc, argv, parser.letters, parser.options, NULL);

		if (code != FOUND_END)
			status = take(&parser, code);
		else if (stopped_at_own_operand(command, argc, argv))
			status = take_operand(&parser, argv[optind++]);
		else
			break;
	}
	if (rest)
		*rest = optind < argc ? argv + optind : NULL;
	while (!rest && status == COMMAND_PROCEED && optind < argc)
		status = take_operand(&parser, argv[optind++]);
	return status;
}
