#include "probes/planner.h"

#include "probes/functions.h"
#include "probes/usdt_plan.h"

int planner_run(struct probe_plan *plan, int fd, int root, struct schedscope_error *err)
{
	struct code_file file;
	int rc = code_file_open(&file, fd, root, plan->spec->path, err);

	if (rc == 0)
		rc = (plan->spec->kind == PROBE_USDT ? usdt_plan : functions_plan)(plan, &file, err);
	for (struct probe *probe = plan->first; rc == 0 && probe; probe = probe->next)
		for (struct probe_point *point = probe->points; point < probe->points + probe->count; point++)
			point->offset = code_file_offset_of(&file, point->address);
	code_file_close(&file);
	return rc;
}
