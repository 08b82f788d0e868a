/* Says how the time around a moment differs from the time before it. */
#pragma once

#include "analysis/findings.h"
#include "analysis/report.h"
#include "base/json.h"

/* Prints the line that leads a report with --at. */
void comparison_print_verdict(FILE *out, const struct report *report, const struct findings *findings);

/* These do nothing for a report without a baseline. */
void comparison_print(FILE *out, const struct report *report, const struct finding *finding);
void comparison_write_json(struct json *json, const struct report *report, const struct finding *finding);
