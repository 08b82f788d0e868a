/* Feeds the window of a plan to a format, one machine after another. */
#pragma once

#include "export/formats.h"
#include "export/plan.h"

/* The job has its fd, window and start set, and for a profile what that sums. */
int export_run(const struct plan *plan, const struct export_format *format, struct export_job job,
	       const struct reader_options *options, struct schedscope_error *err);
