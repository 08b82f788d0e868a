/* The renderers of `report latency`. They take a struct latency_result. */
#pragma once

#include "analysis/latency.h"
#include "base/json.h"

void latency_render_text(FILE *out, const struct report *report, const void *result);
void latency_render_json(struct json *json, const struct report *report, const void *result);
