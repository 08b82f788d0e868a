#include <fcntl.h>
#include <string.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/completion.h"
#include "cli/ui.h"

static const struct {
	const struct command *table;
	command_main *run;
} commands[] = {
	{ &record_command, record_main },     { &report_command, report_main },
	{ &export_command, export_main },     { &open_command, open_main },
	{ &top_command, top_main },	      { &daemon_command, daemon_main },
	{ &snapshot_command, snapshot_main }, { &status_command, status_main },
	{ &list_command, list_main },	      { &doctor_command, doctor_main },
};

static void print_help(FILE *out)
{
	fputs("Usage: schedscope COMMAND [OPTIONS]\n"
	      "\n"
	      "Shows why a thread was not running.\n"
	      "\n"
	      "Commands:\n",
	      out);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(out, "  %-8s %s\n", commands[i].table->name, commands[i].table->summary);
	fputs("\n"
	      "Examples:\n"
	      "  sudo schedscope record -t 5s\n"
	      "  schedscope report why --comm redis-server\n"
	      "  schedscope export -o report.html\n"
	      "  schedscope export --from 1.45s --to 1.53s -o worst.pftrace\n"
	      "\n"
	      "'schedscope COMMAND --help' lists a command's options; 'schedscope --version' gives the version.\n",
	      out);
}

static int run_command(const char *name, int argc, char **argv)
{
	struct suggestion suggestion = { .word = name };

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (strcmp(name, commands[i].table->name) == 0)
			return commands[i].run(argc, argv);
		suggestion_consider(&suggestion, commands[i].table->name);
	}
	if (suggestion.best)
		return ui_usage_error("unknown command '%s'; did you mean '%s'?", name, suggestion.best);
	return ui_usage_error("unknown command '%s'; see 'schedscope --help'", name);
}

/* Takes the words of a command line after the program's name, up to the one that is being typed. */
static int complete(int count, char **words)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (count <= 1)
			puts(commands[i].table->name);
		else if (strcmp(words[0], commands[i].table->name) == 0)
			completion_print(commands[i].table, words[count - 2], words[count - 1]);
	}
	return EXIT_SUCCESS;
}

static int run(int argc, char **argv)
{
	if (argc < 2) {
		print_help(stderr);
		return EXIT_USAGE;
	}
	if (strcmp(argv[1], "--version") == 0 || strcmp(argv[1], "-V") == 0) {
		puts("schedscope " SCHEDSCOPE_VERSION);
		return EXIT_SUCCESS;
	}
	if (strcmp(argv[1], "--complete") == 0)
		return complete(argc - 2, argv + 2);
	if (strcmp(argv[1], "help") == 0 && argc > 2)
		return run_command(argv[2], 2, (char *[]){ argv[2], (char[]){ "--help" }, NULL });
	if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 || strcmp(argv[1], "help") == 0) {
		print_help(stdout);
		return EXIT_SUCCESS;
	}
	return run_command(argv[1], argc - 1, argv + 1);
}

/* Otherwise a file that we open could become stderr, and get our messages. */
static void occupy_standard_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) < 0)
			_exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
	struct schedscope_error err;

	occupy_standard_descriptors();

	int status = run(argc, argv);

	if (fflush(stdout) == 0 && !ferror(stdout))
		return status;
	error_from_write(&err, errno, "the output");
	return status ? status : ui_fail(&err);
}
