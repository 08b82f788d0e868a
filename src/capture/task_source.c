/* The source of tasks: those that exist at the start, their later lives, and their command lines. */
#include <string.h>

#include "base/error.h"
#include "capture/source.h"
#include "capture/task_cmdlines.h"
#include "capture/task_lost_frees.h"

/* A snapshot walks every task, so lost records are made up for no more often than this. */
#define REPAIR_PERIOD NS_PER_S
/* This is far longer than any event waits in the sorter. */
#define GC_PERIOD (10 * NS_PER_S)

enum {
	MOST_SNAPSHOTS = 16
};

struct task_source {
	struct task_decoder decoder;
	struct lost_frees lost_frees;
	struct cmdlines cmdlines;
	bool reads_cmdlines;
	uint64_t last_repair;
	uint64_t last_gc;
	uint64_t losses_at_last_gc;
};

static bool probe_cgroup(const void *programs, struct cgroup_record *record)
{
	return programs_probe_cgroup(programs, record);
}

static int tasks_open(void *state, struct capture *capture, const struct schedscope_capture_options *options,
		      struct schedscope_error *err)
{
	struct task_source *tasks = state;
	const struct programs *programs = &capture->programs;

	tasks->decoder = (struct task_decoder){
		.sorter = &capture->sorter,
		.model = capture->model,
		.probe_cgroup = probe_cgroup,
		.context = programs,
		.cpus = programs->cpus,
		.in_pid_namespace = programs->in_pid_namespace,
	};
	tasks->reads_cmdlines = options->flags & SCHEDSCOPE_CAPTURE_CMDLINE;
	lost_frees_init(&tasks->lost_frees, capture->model);
	return source_watch(capture, programs->task_ring.fd, err);
}

static bool consume_ring(struct task_source *tasks, struct capture *capture)
{
	return ringbuf_consume(&capture->programs.task_ring, task_decoder_take, &tasks->decoder);
}

/* Describes every task to the model. */
static int take_snapshot(struct task_source *tasks, struct capture *capture, struct schedscope_error *err)
{
	const struct programs *programs = &capture->programs;
	SCOPED(close) int fd = programs_open_snapshot(programs);
	size_t record_size = programs->description_size, held = 0;
	char buffer[16 << 10];

	if (fd < 0)
		return kernel_explain_refusal(fd, "list the running tasks", err);
	cmdlines_clear(&tasks->cmdlines);
	for (ssize_t count; (count = read(fd, buffer + held, sizeof(buffer) - held));) {
		if (count < 0 && errno != EINTR && errno != EAGAIN)
			return error_from_errno(err, errno, "cannot list the running tasks");
		held += count > 0 ? (size_t)count : 0;
		consume_ring(tasks, capture); /* The ring holds the paths of these tasks' cgroups. */

		size_t done = 0;

		for (struct task_record record; done + record_size <= held; done += record_size) {
			memcpy(&record, buffer + done, record_size);
			task_decoder_take(&tasks->decoder, &record, record_size);
			if (tasks->reads_cmdlines && programs_filter_matches(programs, record.header.tid))
				capture->model->out_of_memory |= !cmdlines_add(&tasks->cmdlines, &record);
		}
		held -= done;
		memmove(buffer, buffer + done, held);
	}
	return 0;
}

/* Each snapshot can add to the task filter the children of tasks that the last one added. */
static int tasks_start(void *state, struct capture *capture, struct schedscope_error *err)
{
	uint64_t before;
	int rc, passes = 0;

	do {
		before = programs_new_matches(&capture->programs);
		rc = take_snapshot(state, capture, err);
	} while (rc == 0 && programs_new_matches(&capture->programs) != before && ++passes < MOST_SNAPSHOTS);
	ledger_add(&capture->model->ledger, LEFT_OUT_DESCENDANTS, passes == MOST_SNAPSHOTS);
	return rc;
}

/* Returns whether more command lines are about to come. */
static bool collect_cmdlines(void *state, struct capture *capture)
{
	struct task_source *tasks = state;

	return cmdlines_collect(&tasks->cmdlines, &tasks->decoder, capture->clock_offset);
}

static uint64_t tasks_read_ring(void *state, struct capture *capture, const struct round *round)
{
	if (consume_ring(state, capture))
		streams_confirm_tasks(&capture->streams);
	return streams_watermark(&capture->streams);
}

static uint64_t tasks_drain(void *state, struct capture *capture, const struct drain *drain)
{
	struct ledger *ledger = &capture->model->ledger;

	collect_cmdlines(state, capture);
	if (drain->counts_misses) {
		ledger_add(ledger, LEFT_OUT_DEEP_CGROUPS,
			   programs_take_limits_met(&capture->programs, LIMIT_CGROUP_DEPTH));
		ledger_add(ledger, LEFT_OUT_DEEP_NAMESPACES,
			   programs_take_limits_met(&capture->programs, LIMIT_NAMESPACE_DEPTH));
	}
	return UINT64_MAX;
}

/* A capture can outlive any number of cgroups, affinities and tasks, so it forgets those that have gone. */
static void collect_garbage(struct task_source *tasks, struct capture *capture)
{
	struct model *model = capture->model;
	uint64_t losses = ledger_get(&model->ledger, LEFT_OUT_EVENTS) + model->missed_switches;

	model_forget_throttle_clocks(model);
	affinities_forget(&tasks->decoder.affinities, model);
	lost_frees_find(&tasks->lost_frees, &tasks->decoder, losses != tasks->losses_at_last_gc,
			capture_now(capture));
	tasks->losses_at_last_gc = losses;
	if (task_decoder_forget_cgroups(&tasks->decoder))
		programs_redescribe_cgroups(&capture->programs);
}

static int tasks_after_drain(void *state, struct capture *capture, const struct drain *drain,
			     struct schedscope_error *err)
{
	struct task_source *tasks = state;

	if (capture->watermark < tasks->last_repair + REPAIR_PERIOD)
		return 0;
	tasks->last_repair = capture->watermark;
	if (capture->watermark >= tasks->last_gc + GC_PERIOD) {
		tasks->last_gc = capture->watermark;
		collect_garbage(tasks, capture);
	}
	if (!capture->streams.dropped_task_records)
		return 0;
	capture->streams.dropped_task_records = false;
	return take_snapshot(tasks, capture, err);
}

static void tasks_stop(void *state, struct capture *capture)
{
	struct task_source *tasks = state;

	collect_cmdlines(tasks, capture);
	cmdlines_close(&tasks->cmdlines, &capture->model->ledger);
}

static void tasks_close(void *state)
{
	struct task_source *tasks = state;

	cmdlines_close(&tasks->cmdlines, NULL);
	task_decoder_release(&tasks->decoder);
}

const struct source task_source = {
	.state_size = sizeof(struct task_source),
	.open = tasks_open,
	.start = tasks_start,
	.is_starting = collect_cmdlines,
	.read_ring = tasks_read_ring,
	.drain = tasks_drain,
	.after_drain = tasks_after_drain,
	.stop = tasks_stop,
	.close = tasks_close,
};
