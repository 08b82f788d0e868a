#include "export/ui_trace.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/error.h"
#include "export/exporter.h"
#include "export/formats.h"
#include "export/report_run.h"
#include "render/focus.h"
#include "render/report_text.h"

/* A browser's tab has room for little more than this, so of more it gets only the time around the view. */
#define LARGEST_WHOLE (256 * MIB)
#define CUT_MARGIN (5 * NS_PER_S)

/* What outlives the analysis. */
struct choice {
	struct ui_trace *trace;
	const struct feedback *feedback;
	bool may_cut;
	struct window window;
	uint32_t machine;
};

static void take_focus(void *context, const struct report *report, const void *result)
{
	const struct focus *focus = result;
	struct choice *choice = context;
	struct window view = focus->view, whole = report->scope.window;

	choice->trace->subject = focus_sentence(focus);
	choice->trace->parameters = focus_parameters(focus);
	choice->machine = (uint32_t)report->machine;
	choice->window = whole;
	if (!choice->may_cut || view.from >= view.to || report->at)
		return;
	choice->window = (struct window){ MAX(view.from - MIN(view.from, CUT_MARGIN), whole.from),
					  MIN(view.to + CUT_MARGIN, whole.from + report->duration) };
	if (choice->window.to - choice->window.from < report->duration)
		feedback_say(choice->feedback,
			     "Only %s to %s is opened; --from and --to choose another part.",
			     report_text_time(report, choice->window.from).text,
			     report_text_time(report, choice->window.to).text);
}

static int require_files(const char *const *paths, struct schedscope_error *err)
{
	struct stat status;

	for (; *paths; paths++)
		if (strcmp(*paths, "-") == 0 ||
		    (stat(*paths, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)))
			return error_set(
				err, -ESPIPE,
				"'open' reads its input twice, and %s is no file; save the trace first",
				strcmp(*paths, "-") == 0 ? "standard input" : *paths);
	return 0;
}

static bool is_small_file(const char *const *paths)
{
	struct stat status;

	return !paths[1] && stat(paths[0], &status) == 0 && S_ISREG(status.st_mode) &&
	       (uint64_t)status.st_size <= LARGEST_WHOLE;
}

/* The parameters name threads by their ids, so the UI gets only one machine, on that machine's own clock. */
static int export_choice(struct exporter *exporter, const struct choice *choice, struct schedscope_error *err)
{
	SCOPED(fclose) FILE *file = tmpfile();

	if (!file || (choice->trace->fd = fcntl(fileno(file), F_DUPFD_CLOEXEC, 0)) < 0 ||
	    fcntl(fileno(file), F_SETFD, FD_CLOEXEC) < 0)
		return error_from_errno(err, errno, "cannot create a temporary file for the Perfetto UI");
	timeline_keep_machine(&exporter->timeline, choice->machine);
	exporter->timeline.plan.machines = 1;
	exporter->job.start = exporter->timeline.start;
	exporter->job.window = choice->window;
	return exporter_write(exporter, choice->trace->fd, err);
}

static int open_or_export(const struct report_request *request, const struct choice *choice,
			  struct schedscope_error *err)
{
	struct export_request export = { &export_perfetto, request->paths, .from = request->from,
					 .to = request->to, .at = request->at };
	struct exporter exporter;

	/* The analysis has given the inputs' warnings already. */
	export.feedback = request->feedback;
	export.feedback.on_message = NULL;

	int rc = exporter_prepare(&exporter, &export, err);
	const struct plan *plan = &exporter.timeline.plan;

	if (rc == 0 && (!is_small_file(request->paths) || request->from.kind || request->to.kind ||
			plan->count > 1 || plan->parts->info.needs_conversion))
		rc = export_choice(&exporter, choice, err);
	else if (rc == 0 && (choice->trace->fd = open(request->paths[0], O_RDONLY | O_CLOEXEC)) < 0)
		rc = error_from_errno(err, errno, "cannot open %s", request->paths[0]);
	feedback_end_progress(&request->feedback);
	exporter_release(&exporter);
	return rc;
}

int ui_trace_make(struct ui_trace *trace, const struct report_request *request, struct schedscope_error *err)
{
	static const struct report_type type = { .analysis = &focus_analysis };
	struct choice choice = { trace, &request->feedback,
				 .may_cut = !is_small_file(request->paths) && !request->from.kind &&
					    !request->to.kind };
	struct report_request analysis = *request;
	struct stat status;

	analysis.type = &type;
	analysis.take_result = take_focus;
	analysis.context = &choice;

	int rc = require_files(request->paths, err);

	if (rc < 0 || (rc = report_run(&analysis, NULL, err)) < 0 ||
	    (rc = open_or_export(request, &choice, err)) < 0)
		return rc;
	if (fstat(trace->fd, &status) < 0)
		return error_from_errno(err, errno, "cannot read %s", request->paths[0]);
	trace->size = (uint64_t)status.st_size;
	return 0;
}

void ui_trace_release(struct ui_trace *trace)
{
	close_scoped(&trace->fd);
}
