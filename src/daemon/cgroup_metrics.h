/* Writes the metrics that have a cgroup among their labels. */
#pragma once

#include <stdio.h>

#include "daemon/cgroup_stats.h"

/* Takes a copy of the figures, since only that has the names. */
void cgroup_metrics_write(const struct cgroup_figures *figures, const char *host, FILE *out);
