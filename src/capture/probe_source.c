/* The source of the sections that probes make. A thread of its own attaches and detaches them meanwhile. */
#include <sys/inotify.h>

#include "base/error.h"
#include "base/units.h"
#include "base/worker.h"
#include "capture/probe_finder.h"
#include "capture/probe_kernel.h"
#include "capture/source.h"
#include "probes/calls.h"

#define DEFAULT_BUDGET 100000
#define BUDGET_PERIOD (200 * NS_PER_MS)

enum {
	HITS_PER_CALL = 2,
	MOST_WAITING_JOBS = 256
};

struct probes {
	struct capture *capture;
	struct probe_spec *specs;
	struct probe_programs programs;
	struct probe_finder finder;
	struct map written; /* It holds the watches that have seen a write. */
	struct worker worker;
	struct calls calls;
	uint64_t complete;
	uint64_t lost;

	uint64_t budget;
	uint64_t judged_at;
	struct probe_load {
		uint64_t hits; /* There had been so many at `judged_at`. */
		bool is_detached;
	} loads[PROBE_LIMIT];
};

struct probe_job {
	struct job job;
	struct probes *probes;
	int32_t pid;
	size_t probe;
	size_t new_files;
	struct warnings warnings;
};

static bool probes_are_wanted(const struct schedscope_capture_options *options)
{
	return options->probes && *options->probes;
}

static int probes_prepare(void *state, struct capture *capture, struct programs_request *request,
			  struct schedscope_error *err)
{
	const char *const *texts = request->options->probes;
	struct probes *probes = state;
	size_t count = 0;
	int rc = 0;

	while (texts[count])
		count++;
	if (count > PROBE_LIMIT)
		return error_set(err, -EINVAL, "there are more than the limit of %d probes", PROBE_LIMIT);
	if (!(probes->specs = calloc(count + 1, sizeof(*probes->specs))))
		return error_no_memory(err);
	for (size_t i = 0; rc == 0 && i < count; i++)
		rc = probe_spec_parse(texts[i], &probes->specs[i], err);
	probes->capture = capture;
	probes->finder.inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	if (rc == 0 && probes->finder.inotify < 0)
		return error_from_errno(
			err, errno,
			"cannot watch probed files for writes; see fs.inotify.max_user_instances");
	probes->budget = request->options->probe_budget ? request->options->probe_budget : DEFAULT_BUDGET;
	probes->finder.programs = &probes->programs;
	probes->finder.specs = probes->specs;
	probes->finder.spec_count = count;
	return rc;
}

static int probes_open(void *state, struct capture *capture, const struct schedscope_capture_options *options,
		       struct schedscope_error *err)
{
	struct probes *probes = state;
	struct schedscope_error failure;
	int rc = probe_programs_open(&probes->programs, &capture->programs, options->buffer_bytes, err);

	if (rc < 0)
		return rc;
	probes->calls = (struct calls){ &capture->sorter, source_claim_lanes(capture, 1),
					.ledger = &capture->model->ledger };
	for (size_t i = 0; i < probes->finder.spec_count; i++) {
		if (probes->specs[i].kind != PROBE_KERNEL)
			continue;
		if ((rc = probe_kernel_attach(&probes->programs, &probes->specs[i], &capture->warnings,
					      &failure)) < 0)
			return error_set(err, rc, "%s", failure.message);
		probes->finder.outcomes[i].files++;
	}
	probe_finder_visit(&probes->finder, 0, &capture->warnings);
	for (size_t i = 0; i < probes->finder.spec_count; i++)
		if (!probes->finder.outcomes[i].files && !probes->finder.outcomes[i].error.code)
			warnings_add(&capture->warnings,
				     "%s is not a file here, so only a container can have it",
				     probes->specs[i].path);
	rc = source_watch(capture, probes->finder.inotify, err);
	return rc < 0 ? rc : source_watch(capture, probes->programs.ring.fd, err);
}

/* Returns the id by which we can reach the task's root, or 0 if the task is none of our business. */
static int32_t chosen_id(const struct capture *capture, const struct task *task)
{
	if (task->kind != TASK_THREAD || task->traits.is_kthread || task->state == STATE_DEAD ||
	    !programs_filter_matches(&capture->programs, task->tid))
		return 0;
	return capture->model->in_pid_namespace ? task->ids.local : task->tid;
}

static void visit_chosen(struct probes *probes, struct capture *capture)
{
	struct map visited = { 0 };
	struct task *task;

	MAP_FOR_EACH(&capture->model->tasks.by_tid, task) {
		int32_t id = chosen_id(capture, task);

		if (id && !map_get(&visited, (uint32_t)task->pid) &&
		    map_put(&visited, (uint32_t)task->pid, task))
			probe_finder_visit(&probes->finder, id, &capture->warnings);
	}
	map_release(&visited, NULL);
}

static void run_visit(struct job *pointer)
{
	struct probe_job *job = (struct probe_job *)pointer;

	job->new_files = probe_finder_visit(&job->probes->finder, job->pid, &job->warnings);
}

static void run_detach(struct job *pointer)
{
	struct probe_job *job = (struct probe_job *)pointer;

	probe_programs_detach(&job->probes->programs, job->probe);
}

static void submit(struct probes *probes, void (*run)(struct job *), int32_t pid, size_t probe)
{
	struct probe_job *job = malloc(sizeof(*job));

	probes->capture->model->out_of_memory |= !job;
	if (!job)
		return;
	*job = (struct probe_job){ { .run = run, .bytes = 1 }, probes, pid, .probe = probe };
	worker_submit(&probes->worker, &job->job);
}

/* A new program can be the first of a new container, or the first since an upgrade. */
static void on_event(void *context, const struct event *event, struct task *task)
{
	struct probes *probes = context;
	int32_t id = event->kind == EVENT_EXEC && task ? chosen_id(probes->capture, task) : 0;

	if (!id || !probes->worker.is_running)
		return;
	if (worker_backlog(&probes->worker) < MOST_WAITING_JOBS)
		submit(probes, run_visit, id, 0);
	else
		ledger_add(probes->calls.ledger, LEFT_OUT_PROBE_SEARCHES, 1);
}

static int probes_begin(void *state, struct capture *capture, struct schedscope_error *err)
{
	struct probes *probes = state;

	visit_chosen(probes, capture);
	for (size_t i = 0; i < probes->finder.spec_count; i++) {
		const struct spec_outcome *outcome = &probes->finder.outcomes[i];

		if (!outcome->files && outcome->error.code)
			return error_set(err, outcome->error.code, "%s", outcome->error.message);
		if (!outcome->files)
			return error_set(
				err, -EINVAL,
				"%s is no file that can be read, here or in the container of any chosen process; check the path",
				probes->specs[i].path);
	}
	model_observe(capture->model, &(struct observer){ .context = probes, .on_event = on_event });
	probes->programs.shared->is_on = true;
	return worker_start(&probes->worker, "schedscope-prb", err);
}

static void take_hit(void *context, const void *record, size_t size)
{
	struct probes *probes = context;
	const struct probe_hit *hit = record;
	const struct probe_point *point =
		hit->site < PROBE_SITE_LIMIT ? probes->programs.points[hit->site] : NULL;

	if (!point || !probes->loads[point->site.probe].is_detached)
		calls_take(&probes->calls, hit, point);
}

static uint64_t probes_read_ring(void *state, struct capture *capture, const struct round *round)
{
	struct probes *probes = state;

	if (probes->complete < round->horizon && ringbuf_consume(&probes->programs.ring, take_hit, probes))
		probes->complete = round->horizon;
	return probes->complete;
}

/* Returns the probe's name. */
static const char *detach(struct probes *probes, size_t index, uint64_t now)
{
	const struct probe *probe = probes->programs.probes[index].probe;

	probes->programs.shared->is_off[index] = probes->loads[index].is_detached = true;
	calls_give_up(&probes->calls, probe, now);
	submit(probes, run_detach, 0, index);
	ledger_add(probes->calls.ledger, LEFT_OUT_DETACHED_PROBES, 1);
	return probe->name;
}

/* A write can be reported before the file's probes have been attached, so it is remembered. */
static void detach_overwritten(struct probes *probes, uint64_t now)
{
	struct inotify_event event;

	while (read(probes->finder.inotify, &event, sizeof(event)) == sizeof(event))
		if (event.mask & IN_MODIFY && !map_put(&probes->written, (uint32_t)event.wd, probes))
			probes->capture->model->out_of_memory = true;
	for (size_t i = 0; i < probes->programs.probe_count; i++)
		if (map_get(&probes->written, (uint32_t)probes->finder.watches[i]) &&
		    !probes->loads[i].is_detached)
			warnings_add(&probes->capture->warnings,
				     "the probe of %s is detached, since its file was written to",
				     detach(probes, i, now));
}

static void judge_loads(struct probes *probes, uint64_t now)
{
	uint64_t ns = now - probes->judged_at;

	for (size_t i = 0; i < probes->programs.probe_count; i++) {
		struct probe_load *load = &probes->loads[i];
		uint64_t hits = __atomic_load_n(&probes->programs.shared->counts[i].hits, __ATOMIC_RELAXED);
		uint64_t rate =
			(uint64_t)((double)(hits - load->hits) / HITS_PER_CALL * NS_PER_S / (double)ns);

		if (rate > probes->budget && !load->is_detached)
			warnings_add(
				&probes->capture->warnings,
				"the probe of %s is detached, since it fired for %s calls a second, beyond its budget of %s. Each "
				"costs the program a few microseconds; --probe-budget allows more",
				detach(probes, i, now), units_count(rate).text,
				units_count(probes->budget).text);
		load->hits = hits;
	}
	probes->judged_at = now;
}

static void take_done_jobs(struct probes *probes)
{
	for (struct job *done; (done = worker_take_done(&probes->worker));) {
		struct probe_job *job = (struct probe_job *)done;

		for (size_t i = 0; warnings_at(&job->warnings, i); i++)
			warnings_add(&probes->capture->warnings, "%s", warnings_at(&job->warnings, i));
		ledger_add(probes->calls.ledger, LEFT_OUT_FIRST_PROBED_CALLS, job->new_files);
		warnings_release(&job->warnings);
		free(job);
	}
}

static uint64_t probes_drain(void *state, struct capture *capture, const struct drain *drain)
{
	struct probes *probes = state;
	uint64_t now = capture_now(capture),
		 lost = __atomic_load_n(&probes->programs.shared->lost, __ATOMIC_RELAXED);

	if (!probes->worker.is_running)
		return UINT64_MAX;
	ledger_add(probes->calls.ledger, LEFT_OUT_PROBE_HITS, lost - probes->lost);
	probes->lost = lost;
	if (now >= probes->judged_at + BUDGET_PERIOD)
		judge_loads(probes, now);
	detach_overwritten(probes, now);
	take_done_jobs(probes);
	return UINT64_MAX;
}

/* It can be called again. */
static void probes_detach(void *state)
{
	struct probes *probes = state;
	bool has_worker = probes->worker.is_running;

	probes->finder.calls.deadline = clock_ns(CLOCK_MONOTONIC);
	worker_stop(&probes->worker);
	if (has_worker)
		take_done_jobs(probes);
	calls_release(&probes->calls);
	probe_finder_release(&probes->finder);
	map_release(&probes->written, NULL);
	probe_programs_close(&probes->programs);
}

static void probes_close(void *state)
{
	struct probes *probes = state;

	probes_detach(probes);
	if (probes->capture)
		close_scoped(&probes->finder.inotify);
	free(probes->specs);
}

const struct source probe_source = {
	.state_size = sizeof(struct probes),
	.is_wanted = probes_are_wanted,
	.prepare = probes_prepare,
	.open = probes_open,
	.begin = probes_begin,
	.read_ring = probes_read_ring,
	.drain = probes_drain,
	.detach = probes_detach,
	.close = probes_close,
};
