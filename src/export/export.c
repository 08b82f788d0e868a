#include "export/export.h"

#include <fcntl.h>

#include "base/error.h"
#include "report/sections.h"

struct machine_run {
	const struct export_format *format;
	struct export_job *job;
	struct reader_options options;
	uint64_t covered_until;
	bool begun;
};

static void end_sections(struct model *model, const struct task *task, uint64_t time)
{
	for (uint64_t open = task->section ? task->section->depth + task->unkept_sections : 0; open; open--) {
		struct app_event *app =
			app_event_new(&(struct app_draft){ .kind = APP_END, .is_partial = true });
		const struct event *end =
			&(struct event){ .time = time, .kind = EVENT_APP, .tid = task->tid, .app = app };

		model->out_of_memory |= !app;
		if (app)
			model_consume(model, &end, 1);
	}
}

/* Nobody was recording between two traces of one machine. The later one begins its open sections anew. */
static void open_gap(struct model *model, uint64_t time)
{
	const struct task *task;

	MAP_FOR_EACH(&model->tasks, task)
		end_sections(model, task, time);
	for (size_t cpu = 0; cpu < model->cpu_capacity; cpu++) {
		const struct event *gap = &(struct event){
			.time = time, .kind = EVENT_LOSS, .flags = EVENT_GAP, .cpu = (uint16_t)cpu
		};

		if (model_current(model, cpu))
			model_consume(model, &gap, 1);
	}
}

static int run_part(struct machine_run *run, const struct plan_part *part, uint32_t features,
		    struct schedscope_error *err)
{
	struct export_job *job = run->job;
	/* A block's stack comes when the block ends, which can be after the window. */
	uint64_t last = run->format->is_profile && !job->of_sections ? UINT64_MAX : job->window.to;
	uint64_t start = part->facts.start + part->shift, end = MIN(part->facts.end + part->shift, last);
	SCOPED(reader_close) struct reader *reader = NULL;

	if (start > MIN(end, job->window.to) || end < job->window.from || end <= run->covered_until)
		return 0;
	run->options.machine = part->index_in_file;
	run->options.shift = part->shift;
	run->options.continue_after = run->covered_until;

	int rc = plan_open_input(part->input, job->model, run->options, &reader, err);

	if (rc < 0)
		return rc;
	reader_set_window(reader, job->window);
	if (!run->begun) {
		struct machine_info machine = part->facts.machine;
		struct task *task;

		start = MAX(start, job->window.from);
		machine.boottime += part->shift;
		machine.features = features;
		if ((rc = reader_run_until(reader, start, err)) < 0 ||
		    (rc = run->format->begin_machine(job, &machine, start, err)) < 0)
			return rc;
		MAP_FOR_EACH(&job->model->tasks, task)
			sections_clip_open(task, start);
		run->begun = true;
	} else if (start > run->covered_until) {
		open_gap(job->model, run->covered_until);
	}
	run->covered_until = end;
	rc = reader_run_until(reader, end, err);
	return MIN(rc, 0);
}

static int run_machine(struct machine_run run, const struct plan_part *parts, size_t count,
		       struct schedscope_error *err)
{
	struct model model = { 0 };
	uint32_t features = UINT32_MAX, in_any_part = 0;
	int rc = 0;

	run.job->model = &model;
	for (size_t i = 0; i < count; i++) {
		features &= parts[i].facts.machine.features;
		in_any_part |= parts[i].facts.machine.features;
	}
	features |=
		in_any_part & (FEATURE_FLOWS | FEATURE_OTHERS_HIDDEN | FEATURE_ANY_STACKS | FEATURE_ANY_LACK);
	for (size_t i = 0; i < count && rc == 0; i++)
		rc = run_part(&run, &parts[i], features, err);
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
	run.job->model = NULL;
	return rc;
}

int export_run(const struct plan *plan, const struct export_format *format, struct export_job job,
	       const struct reader_options *progress, struct schedscope_error *err)
{
	SCOPED(fclose) FILE *text = fdopen(fcntl(job.fd, F_DUPFD_CLOEXEC, 0), "w");

	if (!text)
		return error_from_write(err, errno, "the export");
	job.text = text;
	job.machines = plan->machines;

	int rc = format->begin(&job, err);

	if (rc < 0)
		return rc;
	for (size_t first = 0, end = 0; first < plan->count && rc == 0; first = end) {
		while (end < plan->count && plan->parts[end].machine == plan->parts[first].machine)
			end++;
		rc = run_machine((struct machine_run){ .format = format, .job = &job, .options = *progress },
				 plan->parts + first, end - first, err);
	}
	if (format->end)
		format->end(&job);
	if (rc == 0 && job.out_of_memory)
		return error_no_memory(err);
	if (rc == 0 && !job.machine)
		return error_set(err, -ERANGE, "no input covers any of the time between --from and --to");
	if (rc == 0 && (fflush(text) || ferror(text)))
		return error_from_write(err, errno, "the export");
	return rc;
}
