/* The part of `report why --section` that compares the slowest calls with the median one. */
#pragma once

#include "analysis/engine.h"
#include "analysis/report.h"
#include "base/json.h"

void slow_calls_print(FILE *out, const struct report *report, const struct waits *waits);

/* Writes the member "calls". */
void slow_calls_write_json(struct json *json, const struct report *report, const struct waits *waits);
