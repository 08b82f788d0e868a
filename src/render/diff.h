/* `report diff` as text and as JSON. */
#pragma once

#include "analysis/diff_result.h"
#include "render/findings.h"

/* Says in one sentence, without its full stop, what a row was before and is now. */
struct sentence diff_sentence(const struct diff_result *diff, const struct diff_row *row);

void diff_render_text(FILE *out, const struct report *report, const void *result);
void diff_render_json(struct json *json, const struct report *report, const void *result);
