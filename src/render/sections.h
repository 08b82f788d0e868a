/* The renderers of `report sections`. They take a struct sections_result. */
#pragma once

#include "analysis/sections_result.h"
#include "base/json.h"

void sections_render_text(FILE *out, const struct report *report, const void *result);
void sections_render_json(struct json *json, const struct report *report, const void *result);
