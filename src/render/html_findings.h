/* Findings and their timelines, as a page's script takes them. */
#pragma once

#include "analysis/overview.h"
#include "render/html.h"

/* Writes the member "findings". */
void html_findings(struct html *html, const struct overview *overview);
