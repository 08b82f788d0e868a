/* The renderers of `report why`. They take a struct why_result. */
#pragma once

#include "analysis/why_result.h"
#include "base/json.h"

void why_render_text(FILE *out, const struct report *report, const void *result);
void why_render_json(struct json *json, const struct report *report, const void *result);

/* These two print the lines that `why --sleeps` ends with too. */
void why_print_unlisted(FILE *out, const struct why_result *result);
void why_print_notes(FILE *out, const struct report *report, const struct why_result *result);
