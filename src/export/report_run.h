/* Runs any report: reads a trace, analyses it, and renders the result. */
#pragma once

#include "export/report_request.h"

/* The caller checks `out` for errors in writing. */
int report_run(const struct report_request *request, FILE *out, struct schedscope_error *err);
