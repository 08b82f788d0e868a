/* Makes inputs into one file that the Perfetto UI can read, and finds what to show of it first. */
#pragma once

#include "export/report_request.h"
#include "render/findings.h"

/* One with an fd of -1, and otherwise zeroed, can be released. */
struct ui_trace {
	int fd;
	uint64_t size;
	struct sentence subject;    /* Says what is shown first. */
	struct sentence parameters; /* Tell the UI to show that. Each begins with '&'. */
};

/* The request needs its paths, and no type. Release the trace even if this fails. */
int ui_trace_make(struct ui_trace *trace, const struct report_request *request, struct schedscope_error *err);

void ui_trace_release(struct ui_trace *trace);
