/* `report diff` as text and as JSON. */
#pragma once

#include "analysis/diff_result.h"
#include "render/findings.h"
#include "render/open_line.h"

/* Says in one sentence, without its full stop, what a row was before and is now. */
struct sentence diff_sentence(const struct diff_result *diff, const struct diff_row *row);

/* These two print sentences: what lies behind a change and what came with it, and what could mislead. */
void diff_print_reasons(FILE *out, const struct diff_result *diff, const struct diff_row *row);
void diff_print_doubts(FILE *out, const struct report *report, const struct diff_result *diff);

/* Returns the command that opens the row's threads, in the trace that has more of it. */
struct command_text diff_open_command(const struct diff_result *diff, const struct diff_row *row);

void diff_render_text(FILE *out, const struct report *report, const void *result);
void diff_render_json(struct json *json, const struct report *report, const void *result);
