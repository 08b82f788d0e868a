/* The page of one trace. */
#pragma once

#include "render/reports.h"

/* It is in no table of reports, since `export` runs it. Its text is the page. */
extern const struct report_type html_overview_type;
