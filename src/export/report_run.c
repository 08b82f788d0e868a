#include "export/report_run.h"

#include "base/clock.h"
#include "base/error.h"
#include "render/report_json.h"
#include "render/words.h"

#define USUAL_MIN NS_PER_MS

struct run {
	const struct report_request *request;
	const struct analysis *analysis;
	struct model model;
	struct reader *reader;
	struct report report;
	void *result;
};

static struct report_options options_with_defaults(const struct report_request *request)
{
	struct report_options options = request->options;

	if (!options.has_sort_key)
		options.sort_key = request->type->default_sort_key;
	if (!options.has_min)
		options.min = USUAL_MIN;
	options.for_programs = request->form == REPORT_JSON;
	return options;
}

static int open_trace(struct run *run, struct schedscope_error *err)
{
	const struct report_request *request = run->request;
	struct reader_options options = feedback_reader_options(&request->feedback);
	struct scope *scope = &run->report.scope;

	options.skip_tracepoints = !run->analysis->uses_tracepoints;
	options.skip_cmdlines = true;
	options.machine = (uint32_t)request->machine;

	int rc = reader_open(request->path, &run->model, &options, &run->reader, err);

	if (rc < 0)
		return rc;

	const struct trace_info *info = reader_info(run->reader);

	*scope = (struct scope){ .model = &run->model,
				 .machine = &info->machine,
				 .tids = request->tids,
				 .pids = request->pids,
				 .comms = request->comms,
				 .cgroups = request->cgroups };
	rc = window_resolve(request->from, request->to, info->start, scope->machine, &scope->window, err);
	if (rc < 0)
		return rc;
	if (run->analysis->needs_scheduler && scope_has(scope, FEATURE_NO_SCHEDULER))
		return error_set(
			err, -ENODATA,
			"%s is a program's own trace, with no scheduler events; use 'report sections', "
			"or run the program under 'schedscope record'",
			request->path);
	reader_set_window(run->reader, scope->window);
	feedback_check_window(&request->feedback, request->from, scope->window, info->start);
	return 0;
}

static void describe_trace(struct report *report, const struct reader *reader, uint64_t end)
{
	const struct trace_info *info = reader_info(reader);
	size_t mark_count;
	const struct mark *marks = reader_marks(reader, &mark_count);

	report->start = info->start;
	report->duration = MIN(end, report->scope.window.to) - report->scope.window.from;
	report->format_version = info->format_version;
	report->has_switches = info->has_switches;
	report->has_sections = info->sections > 0;
	report->is_truncated = info->truncated;
	report_select_triggers(report, marks, mark_count);
}

static int read_trace(struct run *run, struct schedscope_error *err)
{
	const struct report_request *request = run->request;
	const struct trace_info *info = reader_info(run->reader);
	struct window window = run->report.scope.window;
	int rc =
		reader_run_until(run->reader, run->analysis->reads_past_window ? UINT64_MAX : window.to, err);
	uint64_t end = rc > 0 ? info->end : window.to;

	if (rc < 0)
		return rc;
	if (end < window.from)
		return window_past_end(info->start, end, err);
	model_finish(&run->model, end);
	describe_trace(&run->report, run->reader, end);
	feedback_check_file(&request->feedback, request->path, info);
	if (info->machines > 1 && !request->has_machine)
		feedback_say(
			&request->feedback,
			"Warning: %s holds %u machines; this is machine 0. Choose another with --machine.",
			request->path, info->machines);
	return 0;
}

static int check_memory(const struct run *run, struct schedscope_error *err)
{
	if (run->model.out_of_memory)
		return error_set(err, -ENOMEM, "out of memory; report on less with --from and --to");
	return 0;
}

static int finish_analysis(struct run *run, struct schedscope_error *err)
{
	const struct report_request *request = run->request;
	int rc = run->analysis->finish(run->result, &run->report, err);

	/* A lack of memory comes first, since it can be the reason for an empty result. */
	if (check_memory(run, err) < 0)
		return -ENOMEM;
	if (rc == 0 && run->report.matches_no_thread && scope_is_filtered(&run->report.scope))
		return error_set(err, -ENODATA,
				 "no thread matches; 'schedscope report summary %s --all' lists them",
				 words_for_shell(request->path).text);
	return rc;
}

static int analyse(struct run *run, struct schedscope_error *err)
{
	int rc = open_trace(run, err);

	if (rc == 0)
		rc = run->analysis->begin(run->result, &run->report, err);
	if (rc == 0)
		rc = read_trace(run, err);
	feedback_end_progress(&run->request->feedback);
	return rc < 0 ? rc : finish_analysis(run, err);
}

static void render_json(FILE *out, const struct run *run)
{
	struct json json = { .out = out };

	json_begin_object(&json, NULL);
	report_json_header(&json, &run->report);
	run->request->type->render_json(&json, &run->report, run->result);
	json_end_object(&json);
	fputc('\n', out);
}

static int render(FILE *out, const struct run *run, struct schedscope_error *err)
{
	if (run->request->form == REPORT_JSON)
		render_json(out, run);
	else
		run->request->type->render_text(out, &run->report, run->result);
	return check_memory(run, err);
}

int report_run(const struct report_request *request, FILE *out, struct schedscope_error *err)
{
	const struct analysis *analysis = request->type->analysis;
	SCOPED(free) void *result = calloc(1, analysis->result_size);
	struct run run = {
		.request = request,
		.analysis = analysis,
		.report = { .path = request->path,
			    .machine = request->machine,
			    .options = options_with_defaults(request) },
		.result = result,
	};

	if (!result)
		return error_no_memory(err);

	int rc = analyse(&run, err);

	if (rc == 0)
		rc = render(out, &run, err);
	analysis->release(result);
	report_release(&run.report);
	reader_close(run.reader);
	model_release(&run.model);
	return rc;
}
