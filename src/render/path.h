/* `report path` as text and as JSON. */
#pragma once

#include "analysis/labels.h"
#include "analysis/path_result.h"
#include "render/findings.h"

/* Says how long the subject took, and what had most of that. */
struct sentence path_sentence(const struct report *report, const struct path_result *path);

/* Names a part, as in "cc1 (6 tasks)". */
struct label path_part_label(const struct path_sums *sums, const struct path_part *part);

/* Says what the threads of a part did, as in "2.00 s running, 1.00 s on a timer". */
struct sentence path_part_sentence(const struct path_result *path, const struct path_sums *sums,
				   const struct path_part *part);

uint64_t path_duration(const void *result);
void path_render_text(FILE *out, const struct report *report, const void *result);
void path_render_json(struct json *json, const struct report *report, const void *result);
