#include "export/export.h"

#include <fcntl.h>

#include "base/error.h"
#include "export/merge.h"
#include "profile/sections.h"

struct machine_run {
	const struct export_format *format;
	struct export_job *job;
	struct reader_options options;
	const struct feedback *feedback;
	uint64_t covered_until;
	bool begun;
	bool *has_match; /* A thread has matched the filters. */
};

static void note_match(const struct machine_run *run, const struct task *task)
{
	*run->has_match = *run->has_match || (task && scope_includes_task(&run->job->scope, task));
}

static void on_event(void *run, const struct event *event, struct task *task)
{
	note_match(run, task);
}

static int run_parts(struct machine_run *run, struct plan_part *parts, size_t count,
		     struct schedscope_error *err)
{
	struct export_job *job = run->job;
	/* An off-CPU stack comes when its sleep ends, which can be after the window. */
	uint64_t last =
		run->format->content == CONTENT_PROFILE && !job->of_sections ? UINT64_MAX : job->window.to;
	struct overlap_counts unwanted = { 0 };
	SCOPED(merge_free)
	struct merge *merge = merge_new(
		&(struct merge_request){ job->model, parts, count, job->window, last, run->options,
					 job->overlaps ? job->overlaps : &unwanted, run->feedback });
	struct machine_info machine = plan_machine(parts, count);
	struct window bounds;
	struct task *task;

	if (!merge)
		return error_no_memory(err);
	if (!merge_bounds(merge, &bounds))
		return 0;

	uint64_t start = MAX(bounds.from, job->window.from);
	int rc = merge_run_until(merge, start, err);

	if (rc < 0 || merge_end(merge) < start)
		return rc;
	if ((rc = run->format->begin_machine(job, &machine, start, err)) < 0)
		return rc;
	MAP_FOR_EACH(&job->model->tasks.by_tid, task) {
		sections_clip_open(task, start);
		note_match(run, task);
	}
	if (!*run->has_match)
		model_observe(job->model, &(struct observer){ .on_event = on_event, .context = run });
	run->begun = true;
	rc = merge_run_until(merge, bounds.to, err);
	run->covered_until = merge_end(merge);
	return rc;
}

static int run_machine(struct machine_run run, struct plan_part *parts, size_t count,
		       struct schedscope_error *err)
{
	struct model model = { 0 };

	run.job->model = run.job->scope.model = &model;

	int rc = run_parts(&run, parts, count, err);

	if (run.begun) {
		model_finish(&model, run.covered_until);

		int end_rc = run.format->end_machine
				     ? run.format->end_machine(run.job, run.covered_until, rc ? NULL : err)
				     : 0;

		rc = rc ? rc : end_rc;
		run.job->machine++;
	}
	if (rc == 0 && model.out_of_memory)
		rc = error_no_memory(err);
	ledger_merge(run.job->left_out, &model.ledger);
	model_release(&model);
	run.job->model = run.job->scope.model = NULL;
	return rc;
}

int export_run(const struct plan *plan, const struct export_format *format, struct export_job job,
	       const struct reader_options *options, struct schedscope_error *err)
{
	SCOPED(fclose) FILE *text = fdopen(fcntl(job.fd, F_DUPFD_CLOEXEC, 0), "w");

	if (!text)
		return error_from_write(err, errno, "the export");
	job.text = text;
	job.machines = plan->machines;

	bool has_match = !scope_is_filtered(&job.scope);
	int rc = format->begin(&job, err);

	if (rc < 0)
		return rc;
	for (size_t first = 0, end = 0; first < plan->count && rc == 0; first = end) {
		while (end < plan->count && plan->parts[end].machine == plan->parts[first].machine)
			end++;
		rc = run_machine((struct machine_run){ .format = format,
						       .job = &job,
						       .options = *options,
						       .feedback = &plan->feedback,
						       .has_match = &has_match },
				 plan->parts + first, end - first, err);
	}
	if (format->end && !format->end(&job) && rc == 0)
		return error_no_memory(err);
	if (rc == 0 && !job.machine)
		return error_set(err, -ERANGE, "no input covers any of the time between --from and --to");
	if (rc == 0 && !has_match)
		return error_set(err, -ENODATA,
				 "no thread matches; 'schedscope report summary FILE --all' lists them");
	if (rc == 0 && (fflush(text) || ferror(text)))
		return error_from_write(err, errno, "the export");
	return rc;
}
