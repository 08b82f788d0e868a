/* The critical path, as a page's script takes it. */
#pragma once

#include "analysis/path_result.h"
#include "render/html.h"

/* Writes the member "path". */
void html_path(struct html *html, const struct path_result *path);
