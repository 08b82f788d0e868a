/* The renderers of `report stacks`. They take a struct stacks_result. */
#pragma once

#include "analysis/stacks.h"
#include "base/json.h"

void stacks_render_text(FILE *out, const struct report *report, const void *result);
void stacks_render_json(struct json *json, const struct report *report, const void *result);
