/* The page of `report diff`. */
#pragma once

#include "render/reports.h"

/* It takes the place of that report's row. Its text is the page. */
extern const struct report_type html_diff_type;
