/* The renderers of `report why --sleeps`. They take a struct sleeps_result. */
#pragma once

#include "analysis/why_result.h"
#include "base/json.h"

void sleeps_render_text(FILE *out, const struct report *report, const void *result);
void sleeps_render_json(struct json *json, const struct report *report, const void *result);
