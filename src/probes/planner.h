/* Turns a spec and a file into probes. It can hang, as the file can. */
#pragma once

#include "probes/probe.h"

/* `root` is the root that the file was found in. `err` must not be NULL. */
int planner_run(struct probe_plan *plan, int fd, int root, struct schedscope_error *err);
