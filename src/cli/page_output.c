#include "cli/page_output.h"

#include "base/file.h"
#include "base/units.h"
#include "cli/output.h"
#include "cli/signals.h"
#include "cli/ui.h"
#include "export/html.h"

static int write_page(const struct html_page *page, const char *path, struct schedscope_error *err)
{
	struct output_file output = { .fd = -1 };
	int rc = output_open(&output, path, err);

	signals_remove_on_exit(output.temporary);
	if (rc == 0 && (rc = file_write(output.fd, page->text, page->size)) < 0)
		rc = error_from_write(err, -rc, output.label);
	if (rc == 0)
		rc = output_file_commit(&output, err);

	int close_rc = output_file_close(&output, rc < 0 ? NULL : err);

	signals_remove_on_exit(NULL);
	if (rc == 0 && close_rc == 0 && output.is_regular)
		ui_say("Wrote %s: %s.", output.label, units_size(page->size).text);
	return rc < 0 ? rc : close_rc;
}

int page_output_write(const struct report_request *request, const char *path)
{
	struct html_page page = { 0 };
	struct schedscope_error err;
	int rc = html_page_make(&page, request, &err);

	if (rc == 0)
		rc = write_page(&page, path, &err);
	free(page.text);
	return rc < 0 ? ui_fail(&err) : EXIT_SUCCESS;
}
