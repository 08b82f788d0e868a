#include "export/report_run.h"

#include "analysis/baseline.h"
#include "base/error.h"
#include "export/report_input.h"
#include "render/report_json.h"
#include "render/report_text.h"

#define USUAL_MIN NS_PER_MS
#define LEAST_BASELINE NS_PER_S

struct run {
	const struct report_request *request;
	const struct analysis *analysis;
	struct model model;
	struct report_input input;
	struct baseline baseline;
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
	struct scope *scope = &run->report.scope;

	*scope = (struct scope){ .model = &run->model,
				 .tids = request->tids,
				 .pids = request->pids,
				 .comms = request->comms,
				 .cgroups = request->cgroups };

	int rc = report_input_open(&run->input, request, &run->report, err);

	if (rc < 0 || !run->analysis->needs_scheduler || !scope_has(scope, FEATURE_NO_SCHEDULER))
		return rc;
	if (scope_has(scope, FEATURE_ANY_STACKS))
		return error_set(err, -ENODATA,
				 "%s has stack samples but no scheduler events; use 'report stacks'",
				 run->report.path);
	return error_set(err, -ENODATA,
			 "%s is a program's own trace, with no scheduler events; use 'report sections', "
			 "or run the program under 'schedscope record'",
			 run->report.path);
}

/* Runs the same analysis on the time before the window, with a model of its own. */
static int make_baseline(struct run *run, struct schedscope_error *err)
{
	struct model model = { 0 };
	struct report before = run->report;

	before.scope.model = &model;
	before.scope.window = report_input_time_before(&run->input);
	if (before.scope.window.from >= before.scope.window.to)
		return 0;

	SCOPED(free) void *result = calloc(1, run->analysis->result_size);

	if (!result)
		return error_no_memory(err);

	int rc = run->analysis->begin(result, &before, err);

	if (rc == 0)
		rc = report_input_read(&run->input, run->request, &before, err);
	if (rc == 0 && !model.out_of_memory && report_recorded_ns(&before) >= LEAST_BASELINE) {
		run->baseline.ns = report_recorded_ns(&before);
		run->analysis->add_to_baseline(result, &run->baseline);
		run->report.baseline = &run->baseline;
	}
	run->model.out_of_memory |= model.out_of_memory;
	run->analysis->release(result);
	report_release(&before);
	model_release(&model);
	return MIN(rc, 0);
}

static int check_memory(const struct run *run, struct schedscope_error *err)
{
	if (run->model.out_of_memory)
		return error_set(err, -ENOMEM, "out of memory; report on less with --from and --to");
	return 0;
}

static int finish_analysis(struct run *run, struct schedscope_error *err)
{
	int rc = run->analysis->finish(run->result, &run->report, err);

	/* A lack of memory comes first, since it can be the reason for an empty result. */
	if (check_memory(run, err) < 0)
		return -ENOMEM;
	if (rc == 0 && run->report.matches_no_thread && scope_is_filtered(&run->report.scope))
		return error_set(err, -ENODATA,
				 "no thread matches; 'schedscope report summary %s --all' lists them",
				 report_text_inputs(&run->report).text);
	return rc;
}

static int analyse(struct run *run, struct schedscope_error *err)
{
	int rc = open_trace(run, err);

	if (rc == 0 && run->analysis->add_to_baseline)
		rc = make_baseline(run, err);
	if (rc == 0)
		rc = run->analysis->begin(run->result, &run->report, err);
	if (rc == 0)
		rc = report_input_read(&run->input, run->request, &run->report, err);
	feedback_end_progress(&run->request->feedback);
	return rc < 0 ? rc : finish_analysis(run, err);
}

static void render_json(FILE *out, const struct run *run)
{
	struct json json = { .out = out };
	struct report header = run->report;

	if (run->request->type->duration)
		header.duration = run->request->type->duration(run->result);
	json_begin_object(&json, NULL);
	report_json_header(&json, &header);
	run->request->type->render_json(&json, &run->report, run->result);
	json_end_object(&json);
	fputc('\n', out);
}

static int render(FILE *out, const struct run *run, struct schedscope_error *err)
{
	if (run->request->take_result)
		run->request->take_result(run->request->context, &run->report, run->result);
	else if (run->request->form == REPORT_JSON)
		render_json(out, run);
	else
		run->request->type->render_text(out, &run->report, run->result);
	return check_memory(run, err);
}

/* Takes a zeroed run, which must be released even after a failure. `before` can be NULL. */
static int run_analysis(struct run *run, const struct report_request *request, const struct run *before,
			struct schedscope_error *err)
{
	run->request = request;
	run->analysis = request->type->analysis;
	run->report = (struct report){ .options = options_with_defaults(request),
				       .before = before ? &before->report : NULL,
				       .before_result = before ? before->result : NULL };
	run->result = calloc(1, run->analysis->result_size);
	return run->result ? analyse(run, err) : error_no_memory(err);
}

static void run_release(struct run *run)
{
	if (!run->result)
		return;
	run->analysis->release(run->result);
	free(run->result);
	report_release(&run->report);
	baseline_release(&run->baseline);
	report_input_close(&run->input);
	model_release(&run->model);
}

int report_run(const struct report_request *request, FILE *out, struct schedscope_error *err)
{
	struct report_request first_request = *request;
	struct run first = { 0 }, run = { 0 };
	bool compares = request->type->analysis->compares;

	first_request.path = request->before;
	first_request.paths = NULL;

	int rc = compares ? run_analysis(&first, &first_request, NULL, err) : 0;

	if (rc == 0)
		rc = run_analysis(&run, request, compares ? &first : NULL, err);
	if (rc == 0)
		rc = render(out, &run, err);
	run_release(&run);
	run_release(&first);
	return rc;
}
