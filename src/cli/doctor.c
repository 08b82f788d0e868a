/* schedscope doctor */
#include <sys/utsname.h>

#include "cli/command_line.h"
#include "cli/commands.h"
#include "cli/flag_values.h"
#include "cli/ui.h"
#include "render/page.h"
#include "session/feature_probe.h"

struct doctor_request {
	bool verbose;
};

#define FLAG_REQUEST struct doctor_request

static const struct flag flags[] = {
	HELP_TEXT(
		"Usage: schedscope doctor [OPTIONS]\n"
		"\n"
		"Tries the scheduler, tracepoints and stacks on this machine. For what fails, it says why, and\n"
		"what fixes that. The exit status is 1 if nothing can be recorded.\n"
		"\n"
		"Options:\n",
		24),
	{ "verbose", 0, NULL, "show libbpf's and the verifier's log", AS_TRUE(verbose) },
	HELP_FLAG,
	HELP_TEXT("\n"
		  "Examples:\n"
		  "  sudo schedscope doctor\n",
		  0),
	{ 0 },
};

static bool refuse_operand(const struct flag *flag, char *word, void *request)
{
	ui_error("doctor takes no '%s'", word);
	return false;
}

static void print_result(void *unused, const char *feature, const char *problem)
{
	page_print(stdout, "%-5s %s", problem ? "LOST" : "ok", feature);
	if (problem)
		page_print(stdout, "      %s", problem);
	fflush(stdout);
}

int doctor_main(int argc, char **argv)
{
	struct doctor_request request = { 0 };
	struct utsname names = { 0 };
	int status = command_line_parse(&doctor_command, argc, argv, &request, NULL);

	if (status != COMMAND_PROCEED)
		return status;
	uname(&names);
	page_print(stdout, "schedscope " SCHEDSCOPE_VERSION " on Linux %s, %s, %ld CPUs", names.release,
		   names.machine, sysconf(_SC_NPROCESSORS_ONLN));
	return feature_probe_run(request.verbose, print_result, NULL) ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command doctor_command = {
	.name = "doctor",
	.summary = "check what this machine can record",
	.flags = flags,
	.take_operand = refuse_operand,
};
