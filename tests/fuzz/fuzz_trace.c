/* Any bytes as a trace, through the reader and into one of the reports or exports. */
#include <getopt.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#include "base/macros.h"
#include "cli/commands.h"

static const char *const command_lines[] = {
	"report summary --by cgroup --all",
	"report summary --by process --json --from 1ms",
	"report latency --min 1ns --by comm",
	"report latency --json --to 10:00",
	"report why --min 1ns --all",
	"report why --json",
	"report why --sleeps --all --min 1ns",
	"report why --sleeps --json",
	"export -o /dev/null --format perfetto --from 1ms",
	"export -o /dev/null --format json",
	"export -o /dev/null --format csv",
	"report stacks --all --by process",
	"report stacks --json --from 1ms --to 1s",
	"export -o /dev/null --format pprof",
	"export -o /dev/null --format folded --stacks waker",
	"export -o /dev/null --format svg",
	"export -o /dev/null --format svg --stacks offcpu",
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(close) int fd = memfd_create("trace", 0);
	char line[128], *argv[16], *rest = line;
	int argc = 0;

	if (write(fd, data, size) != (ssize_t)size)
		abort();
	snprintf(line, sizeof(line), "%s /proc/self/fd/%d", command_lines[size % ARRAY_SIZE(command_lines)],
		 fd);
	while ((argv[argc] = strsep(&rest, " ")))
		argc++;
	optind = 0;
	if ((line[0] == 'r' ? report_main : export_main)(argc, argv) > EXIT_FAILURE)
		abort();
	return 0;
}
