/* The renderers of `report why`. They take a struct why_result. */
#pragma once

#include "render/findings.h"

void why_render_text(FILE *out, const struct report *report, const void *result);
void why_render_json(struct json *json, const struct report *report, const void *result);

/* Returns the sentence that the text begins with. */
struct sentence why_verdict(const struct report *report, const struct why_result *result);

/* These two print the lines that `why --sleeps` ends with too. */
void why_print_unlisted(FILE *out, const struct why_result *result);
void why_print_notes(FILE *out, const struct report *report, const struct why_result *result);
