/* Findings as text and as JSON. */
#pragma once

#include "analysis/usual_stack.h"
#include "analysis/why_result.h"
#include "base/json.h"
#include "base/text.h"

struct sentence {
	char text[TEXT_LINE_SIZE / 2];
};

/* Says in one sentence who waited for what, and for whom. */
struct sentence findings_sentence(const struct accounts *accounts, const struct finding *finding);

/* These four are the parts of a finding's text. The heading says who waited for what. */
struct sentence findings_heading(const struct report *report, const struct accounts *accounts,
				 const struct finding *finding);
struct label findings_culprit_label(const struct accounts *accounts, const struct finding *finding,
				    const struct culprit_sum *culprit);
struct outer_stack findings_culprit_stack(const struct waits *waits, const struct culprit_sum *culprit);
void findings_print_worst(FILE *out, const struct report *report, const struct finding *finding);

/* Prints one numbered finding. */
void findings_print(FILE *out, const struct report *report, const struct why_result *result, size_t index);

/* Writes the members "budget" and "findings". */
void findings_write_json(struct json *json, const struct report *report, const struct why_result *result);
