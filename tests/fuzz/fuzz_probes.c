/* Any bytes as a spec, and as a file to probe. Whatever is planned must lie in the file. */
#include <string.h>
#include <sys/mman.h>

#include "base/macros.h"
#include "probes/planner.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void plan_probes(const char *text, int fd, size_t size)
{
	static struct probe_spec spec;
	struct probe_plan plan = { .spec = &spec };
	struct schedscope_error err;

	if (probe_spec_parse(text, &spec, &err) < 0 || spec.kind == PROBE_KERNEL)
		return;

	int rc = planner_run(&plan, fd, -1, &err);

	for (const struct probe *probe = plan.first; rc == 0 && probe; probe = probe->next)
		if (!probe->count || probe->points[0].offset >= size)
			abort();
	probe_plan_release(&plan);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(close) int fd = memfd_create("program", 0);
	SCOPED(free) char *text = strndup((const char *)data, size);

	if (fd < 0 || !text || write(fd, data, size) != (ssize_t)size)
		abort();
	plan_probes(text, fd, size);
	plan_probes("/program:*", fd, size);
	plan_probes("/program:greet,arg1,ret:str", fd, size);
	plan_probes("usdt:/program:*:*,arg1,arg2:str,ret", fd, size);
	return 0;
}
