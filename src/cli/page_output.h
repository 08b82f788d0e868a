/* Writes an HTML page, for `export` and for `report diff`. */
#pragma once

#include "export/report_request.h"

/* Takes a report whose text is a page. Returns an exit status. */
int page_output_write(const struct report_request *request, const char *path);
