/* The renderers of `report summary`. They take a struct summary_result. */
#pragma once

#include "analysis/summary.h"
#include "base/json.h"

void summary_render_text(FILE *out, const struct report *report, const void *result);
void summary_render_json(struct json *json, const struct report *report, const void *result);
