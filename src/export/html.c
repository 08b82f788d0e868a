#include "export/html.h"

#include "base/error.h"
#include "export/formats.h"
#include "export/report_run.h"

const struct export_format export_html = {
	.name = "html",
	.extensions = EXTENSIONS(".html", ".htm"),
	.content = CONTENT_REPORT,
};

int html_page_make(struct html_page *page, const struct report_request *request, struct schedscope_error *err)
{
	FILE *out = open_memstream(&page->text, &page->size);

	if (!out)
		return error_no_memory(err);

	int rc = report_run(request, out, err);
	bool is_whole = !ferror(out);

	return (fclose(out) == 0 && is_whole) || rc < 0 ? rc : error_no_memory(err);
}
