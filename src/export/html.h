/* The HTML page, which is a report in the guise of an export. */
#pragma once

#include "export/report_request.h"

/* A zeroed struct is empty, and free() releases its text. */
struct html_page {
	char *text;
	size_t size;
};

/* Runs a report whose text is a page. It is kept in memory, so that bad inputs leave no file. */
int html_page_make(struct html_page *page, const struct report_request *request,
		   struct schedscope_error *err);
