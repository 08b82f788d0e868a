/* schedscope doctor */
#include <sys/utsname.h>

#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/ui.h"
#include "render/table.h"
#include "session/feature_probe.h"

static const char help[] =
	"Usage: schedscope doctor [OPTIONS]\n"
	"\n"
	"Tries each feature on this machine. For one that fails, it says why, and what fixes that.\n"
	"The exit status is 1 if nothing can be recorded.\n"
	"\n"
	"Options:\n"
	"      --verbose         show libbpf's and the verifier's log\n"
	"  -h, --help            show this help\n"
	"\n"
	"Examples:\n"
	"  sudo schedscope doctor\n";

enum {
	FLAG_VERBOSE = FLAGS_LONG_ONLY
};

static const struct option options[] = {
	{ "verbose", no_argument, NULL, FLAG_VERBOSE },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

static void print_result(void *unused, const char *feature, const char *problem)
{
	print_wrapped("%-5s %s", problem ? "LOST" : "ok", feature);
	if (problem)
		print_wrapped("      %s", problem);
	fflush(stdout);
}

int doctor_main(int argc, char **argv)
{
	struct flags flags = { .argc = argc, .argv = argv, .options = options };
	struct utsname names = { 0 };
	bool verbose = false;

	for (int flag; (flag = flags_next(&flags)) != FLAGS_END; verbose = true) {
		if (flag == 'h') {
			fputs(help, stdout);
			return EXIT_SUCCESS;
		}
		if (flag != FLAG_VERBOSE)
			return flag == FLAGS_OPERAND ? ui_usage_error("doctor takes no '%s'", optarg)
						     : EXIT_USAGE;
	}
	uname(&names);
	print_wrapped("schedscope " SCHEDSCOPE_VERSION " on Linux %s, %s, %ld CPUs", names.release,
		      names.machine, sysconf(_SC_NPROCESSORS_ONLN));
	return feature_probe_run(verbose, print_result, NULL) ? EXIT_SUCCESS : EXIT_FAILURE;
}
