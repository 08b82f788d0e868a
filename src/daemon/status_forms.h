/* Writes the daemon's status for people, for programs and for Prometheus. */
#pragma once

#include "daemon/cgroup_stats.h"
#include "daemon/status.h"

void status_write_text(const struct status *status, FILE *out);
void status_write_json(const struct status *status, FILE *out);
void status_write_metrics(const struct status *status, const struct cgroup_figures *cgroups, FILE *out);
