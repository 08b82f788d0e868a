#include "capture/source.h"

#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/machine.h"

/* Ample time for a handler's stores to become visible, and for clocks to agree across CPUs. */
#define SETTLE_TIME (100 * NS_PER_US)
/* A handler is short, but a hypervisor can stop its CPU in the middle of one. */
#define LONGEST_HANDLER (2 * NS_PER_S)
#define GC_PERIOD NS_PER_S
/* Far longer than any event waits in the sorter. */
#define FORGETTING_PERIOD (10 * NS_PER_S)

enum {
	ROUNDS_PER_DRAIN = 3,
	MOST_SNAPSHOTS = 16
};

/* The sorter's last lanes, after those of the tracepoints' stages and losses. */
enum late_lane {
	LATE_LANE_STACKS = 1,
	LATE_LANE_APPS
};

static size_t lane_of(const struct source *source, enum late_lane lane)
{
	return source->tracepoints.first_lane + source->tracepoints.count + lane;
}

uint64_t source_now(const struct source *source)
{
	return clock_kernel_ns(source->clock_offset);
}

static bool drain_task_ring(struct source *source)
{
	return ring_consume(&source->programs.task_ring, task_decoder_take, &source->tasks);
}

static int snapshot_tasks(struct source *source, struct schedscope_error *err)
{
	SCOPED(close) int fd = programs_open_snapshot(&source->programs);
	size_t record_size = source->programs.description_size, held = 0;
	char buffer[16 << 10];

	if (fd < 0)
		return kernel_explain_refusal(fd, "list the running tasks", err);
	cmdlines_clear(&source->cmdlines);
	for (ssize_t count; (count = read(fd, buffer + held, sizeof(buffer) - held));) {
		if (count < 0 && errno != EINTR && errno != EAGAIN)
			return error_from_errno(err, errno, "cannot list the running tasks");
		held += count > 0 ? (size_t)count : 0;
		drain_task_ring(source); /* It holds the paths of these tasks' cgroups. */

		size_t done = 0;

		for (struct task_record record; done + record_size <= held; done += record_size) {
			memcpy(&record, buffer + done, record_size);
			task_decoder_take(&source->tasks, &record, record_size);
			if (source->read_cmdlines && programs_chose(&source->programs, record.header.tid))
				source->model->out_of_memory |= !cmdlines_add(&source->cmdlines, &record);
		}
		held -= done;
		memmove(buffer, buffer + done, held);
	}
	return 0;
}

static void count_missed_runs(struct source *source)
{
	uint64_t missed = programs_missed_runs(&source->programs);

	/* The kernel does not say when or where. */
	if (missed > source->missed_runs)
		streams_add_loss(&source->streams, 0, source->watermark, missed - source->missed_runs);
	source->missed_runs = missed;
	for (size_t i = 0; i < source->events.count; i++)
		source->events.events[i].skipped +=
			attachments_take_skipped(&source->programs.attachments, i);
	ledger_add(&source->model->ledger, LEFT_OUT_DEEP_CGROUPS,
		   programs_take_limits_met(&source->programs, LIMIT_CGROUP_DEPTH));
	ledger_add(&source->model->ledger, LEFT_OUT_DEEP_NAMESPACES,
		   programs_take_limits_met(&source->programs, LIMIT_NAMESPACE_DEPTH));
}

/* A capture can outlive any number of cgroups, affinities and tasks. */
static void forget_what_has_gone(struct source *source)
{
	uint64_t losses =
		ledger_get(&source->model->ledger, LEFT_OUT_EVENTS) + source->model->missed_switches;

	if (source->watermark < source->last_forgetting + FORGETTING_PERIOD)
		return;
	source->last_forgetting = source->watermark;
	model_forget_throttle_clocks(source->model);
	affinities_forget(&source->tasks.affinities, source->model);
	lost_frees_find(&source->lost_frees, &source->tasks, losses != source->losses_swept,
			source_now(source));
	source->losses_swept = losses;
	if (task_decoder_forget_cgroups(&source->tasks, source->model))
		programs_redescribe_cgroups(&source->programs);
}

/* Finds out again what a loss has left unknown. */
static int repair(struct source *source, struct schedscope_error *err)
{
	for (uint32_t cpu = 0; cpu < source->streams.count; cpu++) {
		if (source->streams.cpus[cpu].in_gap)
			programs_probe_cpu(&source->programs, cpu);
		source->streams.cpus[cpu].in_gap = false;
	}
	if (source->watermark < source->last_gc + GC_PERIOD)
		return 0;
	source->last_gc = source->watermark;
	count_missed_runs(source);
	forget_what_has_gone(source);
	if (!source->streams.dropped_task_records)
		return 0;
	source->streams.dropped_task_records = false;
	return snapshot_tasks(source, err);
}

static void poll_counters(struct source *source)
{
	for (enum poll_source each = 0; source->started && each < POLL_SOURCE_COUNT; each++) {
		struct event event = { .time = source_now(source), .kind = EVENT_COUNTERS };

		if (!poller_read(&source->poller, each, source->model, event.time, &event.counters))
			source->sorter.out_of_memory = true;
		if (event.counters)
			sorter_push(&source->sorter, LANE_TASKS, &event);
	}
}

static void drain_tracepoints(struct source *source, uint64_t horizon)
{
	struct tracepoint_streams *tracepoints = &source->tracepoints;

	tracepoint_streams_mark(tracepoints, horizon);
	if (ring_consume(&source->programs.tracepoint_ring, tracepoint_streams_take_block, tracepoints))
		tracepoint_streams_take_stages(tracepoints);
}

/* Returns the time up to which every event has reached the sorter. */
static uint64_t drain_rings(struct source *source)
{
	struct ring *event_ring = &source->programs.event_ring;
	struct streams *streams = &source->streams;
	uint64_t horizon = source_now(source) - SETTLE_TIME, complete = 0;

	source->tracepoints.shedding =
		source->output_is_behind || ring_backlog(event_ring) > event_ring->size / 2;
	/* A round comes up short if it catches a CPU in a handler. */
	for (int round = 0; round < ROUNDS_PER_DRAIN && complete < horizon; round++) {
		streams_mark(streams, horizon);
		if (ring_consume(event_ring, streams_take_record, streams))
			streams_take_stages(streams);
		if (drain_task_ring(source))
			streams_confirm_tasks(streams);
		if (tracepoint_streams_watermark(&source->tracepoints) < horizon)
			drain_tracepoints(source, horizon);
		complete =
			MIN(streams_watermark(streams), tracepoint_streams_watermark(&source->tracepoints));
	}
	return complete;
}

/* Returns how far the watermark may go. Under strain the programs' rings fill, and not ours. */
static uint64_t drain_apps(struct source *source)
{
	struct app_destination to = {
		.sorter = &source->sorter,
		.lane = lane_of(source, LATE_LANE_APPS),
		.earliest = source->watermark + 1,
		.latest = source_now(source),
		.clock_offset = source->clock_offset,
	};

	return apps_drain(&source->apps, &to,
			  ring_backlog(&source->programs.event_ring) >= source->programs.event_ring.size / 2);
}

static int probe_cpus(struct source *source)
{
	int rc = 0;

	for (uint32_t cpu = 0; rc == 0 && cpu < source->programs.cpus; cpu++)
		rc = programs_probe_cpu(&source->programs, cpu);
	source->probed_at = source_now(source);
	return rc;
}

int source_drain(struct source *source, uint64_t limit, struct schedscope_error *err)
{
	uint64_t pause_at = source->pause_at > source->watermark ? source->pause_at : UINT64_MAX;
	uint64_t end = MIN(pause_at, limit);

	/* A trace may end there, so each CPU must have a later event, which tells whether its last turn is
	 * true. */
	if (source->probed_at < end && end < source_now(source)) {
		probe_cpus(source);
		clock_sleep(SETTLE_TIME);
	}
	cmdlines_collect(&source->cmdlines, &source->tasks, source->clock_offset);

	uint64_t complete = drain_rings(source), apps = drain_apps(source);

	complete =
		MIN(complete, end <= source->probed_at && source->probed_at <= complete ? pause_at : end - 1);
	complete = MIN(complete, apps);
	if (source->stack_worker && source->started) {
		if (source_now(source) > pause_at)
			stack_worker_hurry(source->stack_worker);

		uint64_t stacks =
			stack_worker_collect(source->stack_worker, &source->sorter,
					     lane_of(source, LATE_LANE_STACKS), source_now(source), limit);

		complete = MIN(complete, stacks);
	}
	tracepoint_streams_report_losses(&source->tracepoints, &source->model->strings, source->watermark + 1,
					 source_now(source));
	source->watermark = MAX(source->watermark, MIN(complete, limit));
	sorter_drain(&source->sorter, source->watermark, model_consume, source->model);
	if (source->watermark == end)
		streams_check_last_slices(&source->streams, source->model);
	if (poller_next_due(&source->poller) != UINT64_MAX)
		poll_counters(source);
	if (source->sorter.out_of_memory || source->model->out_of_memory)
		return error_no_memory(err);
	return repair(source, err);
}

static int drain_until(struct source *source, uint64_t time, struct schedscope_error *err)
{
	uint64_t deadline = source_now(source) + LONGEST_HANDLER;
	int rc;

	count_missed_runs(source);
	while ((rc = source_drain(source, time, err)) == 0 && source->watermark < time &&
	       source_now(source) < deadline)
		clock_sleep(SETTLE_TIME);
	return rc;
}

int source_stop(struct source *source, uint64_t time, struct schedscope_error *err)
{
	cmdlines_collect(&source->cmdlines, &source->tasks, source->clock_offset);
	cmdlines_close(&source->cmdlines, &source->model->ledger);
	/* The rings are emptied first, since the profiler can take a while. */
	if (source->stack_worker) {
		clock_sleep(SETTLE_TIME);
		drain_rings(source);
		stack_worker_finish(source->stack_worker);
	}

	apps_hurry(&source->apps, source_now(source));

	int rc = drain_until(source, time, err);

	programs_detach(&source->programs);
	apps_close(&source->apps);
	return rc;
}

/* Each pass can find the children of tasks that the last one chose. */
static int find_tasks(struct source *source, struct schedscope_error *err)
{
	uint64_t before;
	int rc, passes = 0;

	do {
		before = programs_newly_chosen(&source->programs);
		rc = snapshot_tasks(source, err);
	} while (rc == 0 && programs_newly_chosen(&source->programs) != before && ++passes < MOST_SNAPSHOTS);
	ledger_add(&source->model->ledger, LEFT_OUT_DESCENDANTS, passes == MOST_SNAPSHOTS);
	return rc;
}

int source_start(struct source *source, struct schedscope_error *err)
{
	int rc = programs_attach(&source->programs, err);

	if (rc == 0)
		rc = find_tasks(source, err);
	if (rc < 0)
		return rc;
	for (size_t i = 0; i < source->events.count; i++)
		attachments_take_skipped(&source->programs.attachments, i);
	programs_switch_on_tracepoints(&source->programs);
	if ((rc = probe_cpus(source)) < 0)
		return kernel_explain_refusal(rc, "look at what each CPU runs", err);
	for (; cmdlines_collect(&source->cmdlines, &source->tasks, source->clock_offset); drain_rings(source))
		clock_sleep(NS_PER_MS);
	if (source->apps.finder)
		app_finder_await_first_scan(source->apps.finder);
	rc = drain_until(source, source_now(source), err);
	source->started = true;
	source->model->ledger_from = source->watermark;
	if (rc < 0 || !source->stack_worker)
		return rc;
	model_time_offcpu(source->model, source->watermark, source->shortest_offcpu);
	return stack_worker_start(source->stack_worker, source->model, err);
}

static bool is_chosen(const void *programs, int32_t pid)
{
	return programs_chose(programs, pid);
}

static bool probe_cgroup(const void *programs, struct cgroup_record *record)
{
	return programs_probe_cgroup(programs, record);
}

static int load(struct source *source, const struct schedscope_capture_options *options,
		struct schedscope_error *err)
{
	struct programs_request request = { options, .events = &source->events,
					    .warnings = &source->warnings };
	int rc = kernel_check_lockdown(err);

	for (const char *const *list = options->counters; rc == 0 && list && *list; list++)
		rc = poller_add(&source->poller, *list, err);
	if (rc == 0)
		rc = poller_prepare(&source->poller, &source->warnings, err);
	if (rc == 0)
		rc = task_filter_build(&request.tasks, options, &request.settings, &request.globs, err);
	if (rc == 0)
		rc = event_set_build(&source->events, options, source->model, &request.globs,
				     &source->warnings, err);
	if (rc == 0)
		rc = programs_load(&source->programs, &request, err);
	free(request.tasks.keys);
	free(request.globs.items);
	if (rc == 0 && (options->stacks || event_set_needs_symbols(&source->events)) &&
	    !symbols_load_kernel(&source->kernel_symbols))
		warnings_add(&source->warnings,
			     "kernel functions have no names, since /proc/kallsyms hides them; that "
			     "needs kernel.kptr_restrict below 2, and CAP_SYSLOG");
	if (rc == 0 && options->stacks)
		rc = stack_worker_open(&source->programs, &source->kernel_symbols, options->frequency,
				       source->clock_offset, &source->stack_worker, err);
	return rc;
}

int source_open(struct source *source, struct model *model, const struct schedscope_capture_options *options,
		struct schedscope_error *err)
{
	const struct programs *programs = &source->programs;

	source->model = model;
	model->ledger_from = UINT64_MAX;
	source->clock_offset = machine_clock_offset("boottime");

	/* Its first scan is slow, and runs while the programs load. */
	int rc = apps_open(&source->apps, options, programs, model, err);

	if (rc < 0 || (rc = load(source, options, err)) < 0)
		return rc;

	uint32_t cpus = programs->cpus;
	size_t stages = programs->tracepoint_stages.size / sizeof(struct tracepoint_stage);

	model->in_pid_namespace = programs->in_pid_namespace;
	source->read_cmdlines = options->flags & SCHEDSCOPE_CAPTURE_CMDLINE;
	source->shortest_offcpu = options->min_block_ns;
	lost_frees_init(&source->lost_frees, model);
	source->poller.is_chosen = is_chosen;
	source->poller.context = programs;
	source->tasks = (struct task_decoder){
		.sorter = &source->sorter,
		.strings = &model->strings,
		.ledger = &model->ledger,
		.probe_cgroup = probe_cgroup,
		.context = programs,
		.cpus = cpus,
		.in_pid_namespace = programs->in_pid_namespace,
	};
	source->streams = (struct streams){
		.stages = programs->stages.bytes,
		.cpus = calloc(cpus, sizeof(struct cpu_stream)),
		.count = cpus,
		.sorter = &source->sorter,
	};
	source->tracepoints = (struct tracepoint_streams){
		.stages = programs->tracepoint_stages.bytes,
		.ring_losses = programs->tracepoint_losses.bytes,
		.streams = calloc(stages + 1, sizeof(struct tracepoint_stream)),
		.count = stages,
		.set = &source->events,
		.ledger = &model->ledger,
		.symbols = &source->kernel_symbols,
		.sorter = &source->sorter,
		.first_lane = LANE_FIRST_CPU + cpus,
	};
	return source->streams.cpus && source->tracepoints.streams ? 0 : error_no_memory(err);
}

void source_close(struct source *source)
{
	apps_close(&source->apps);
	cmdlines_close(&source->cmdlines, NULL);
	stack_worker_close(source->stack_worker);
	programs_unload(&source->programs);
	symbols_release(&source->kernel_symbols);
	sorter_release(&source->sorter);
	task_decoder_release(&source->tasks);
	event_set_release(&source->events);
	poller_release(&source->poller);
	warnings_release(&source->warnings);
	free(source->streams.cpus);
	free(source->tracepoints.streams);
}
