#include "capture/source.h"

#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "capture/machine.h"

/* Ample time for a handler's stores to become visible, and for clocks to agree across CPUs. */
#define SETTLE_TIME (100 * NS_PER_US)
/* A handler is short, but a hypervisor can stop its CPU in the middle of one. */
#define LONGEST_HANDLER (2 * NS_PER_S)
#define UPKEEP_PERIOD NS_PER_S

enum {
	ROUNDS_PER_DRAIN = 3
};

uint64_t source_now(const struct source *source)
{
	return clock_ns(CLOCK_BOOTTIME) - source->clock_offset;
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
	for (ssize_t count; (count = read(fd, buffer + held, sizeof(buffer) - held));) {
		if (count < 0 && errno != EINTR && errno != EAGAIN)
			return error_from_errno(err, errno, "cannot list the running tasks");
		held += count > 0 ? (size_t)count : 0;
		drain_task_ring(source); /* It holds the paths of these tasks' cgroups. */

		size_t done = 0;

		for (struct task_record record; done + record_size <= held; done += record_size) {
			memcpy(&record, buffer + done, record_size);
			task_decoder_take(&source->tasks, &record, record_size);
			if (source->read_cmdlines)
				task_decoder_read_cmdline(&source->tasks, &record);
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
}

/* Finds out again what a loss has left unknown. */
static int repair(struct source *source, struct schedscope_error *err)
{
	for (uint32_t cpu = 0; cpu < source->streams.count; cpu++) {
		if (source->streams.cpus[cpu].in_gap)
			programs_probe_cpu(&source->programs, cpu);
		source->streams.cpus[cpu].in_gap = false;
	}
	if (source->watermark < source->last_upkeep + UPKEEP_PERIOD)
		return 0;
	source->last_upkeep = source->watermark;
	count_missed_runs(source);
	if (!source->streams.dropped_task_records)
		return 0;
	source->streams.dropped_task_records = false;
	return snapshot_tasks(source, err);
}

int source_drain(struct source *source, uint64_t limit, struct schedscope_error *err)
{
	struct streams *streams = &source->streams;
	uint64_t horizon = source_now(source) - SETTLE_TIME;

	/* A round comes up short if it catches a CPU in a handler. */
	for (int round = 0; round < ROUNDS_PER_DRAIN; round++) {
		streams_mark(streams, horizon);
		if (ring_consume(&source->programs.event_ring, streams_take_record, streams))
			streams_take_stages(streams);
		if (drain_task_ring(source))
			streams_confirm_tasks(streams);
		if (streams_watermark(streams) == horizon)
			break;
	}
	source->watermark = MAX(source->watermark, MIN(streams_watermark(streams), limit));
	sorter_drain(&source->sorter, source->watermark, model_consume, source->model);
	if (source->sorter.out_of_memory || source->tasks.out_of_memory || source->model->out_of_memory)
		return error_no_memory(err);
	return repair(source, err);
}

int source_drain_until(struct source *source, uint64_t time, struct schedscope_error *err)
{
	uint64_t deadline = source_now(source) + LONGEST_HANDLER;
	int rc;

	count_missed_runs(source);
	while ((rc = source_drain(source, time, err)) == 0 && source->watermark < time &&
	       source_now(source) < deadline)
		clock_sleep(SETTLE_TIME);
	return rc;
}

int source_start(struct source *source, struct schedscope_error *err)
{
	int rc = programs_attach(&source->programs, err);

	if (rc == 0)
		rc = snapshot_tasks(source, err);
	if (rc < 0)
		return rc;
	for (uint32_t cpu = 0; cpu < source->programs.cpus; cpu++) {
		rc = programs_probe_cpu(&source->programs, cpu);
		if (rc < 0)
			return kernel_explain_refusal(rc, "look at what each CPU runs", err);
	}
	return source_drain_until(source, source_now(source), err);
}

int source_open(struct source *source, struct model *model, const struct schedscope_capture_options *options,
		struct schedscope_error *err)
{
	int rc = programs_load(&source->programs, options, err);

	if (rc < 0)
		return rc;

	uint32_t cpus = source->programs.cpus;

	source->model = model;
	source->read_cmdlines = options->flags & SCHEDSCOPE_CAPTURE_CMDLINE;
	source->clock_offset = machine_clock_offset("boottime");
	source->tasks =
		(struct task_decoder){ .sorter = &source->sorter, .strings = &model->strings, .cpus = cpus };
	source->streams = (struct streams){
		.stages = source->programs.stages,
		.cpus = calloc(cpus, sizeof(struct cpu_stream)),
		.count = cpus,
		.sorter = &source->sorter,
	};
	return source->streams.cpus ? 0 : error_no_memory(err);
}

void source_close(struct source *source)
{
	programs_unload(&source->programs);
	sorter_release(&source->sorter);
	task_decoder_release(&source->tasks);
	free(source->streams.cpus);
}
