/* The source of switches, wakeups, migrations and interrupts. */
#include "base/error.h"
#include "capture/source.h"

struct sched_source {
	struct cpu_stream *cpus;
	uint64_t missed_runs; /* How many the model has been told of. */
};

static int sched_open(void *state, struct capture *capture, const struct schedscope_capture_options *options,
		      struct schedscope_error *err)
{
	struct sched_source *sched = state;
	const struct programs *programs = &capture->programs;

	sched->cpus = calloc(programs->cpus, sizeof(*sched->cpus));
	if (!sched->cpus)
		return error_no_memory(err);
	capture->streams = (struct streams){
		.stages = programs->stages.bytes,
		.cpus = sched->cpus,
		.count = programs->cpus,
		.sorter = &capture->sorter,
	};
	return source_watch(capture, programs->event_ring.fd, err);
}

static uint64_t sched_read_ring(void *state, struct capture *capture, const struct round *round)
{
	struct streams *streams = &capture->streams;

	streams_mark(streams, round->horizon);
	if (ringbuf_consume(&capture->programs.event_ring, streams_take_record, streams))
		streams_take_stages(streams);
	return streams_sched_watermark(streams);
}

/* The kernel does not say when or where it skipped a handler, so those losses go to CPU 0 at the watermark.
 */
static uint64_t sched_drain(void *state, struct capture *capture, const struct drain *drain)
{
	struct sched_source *sched = state;

	if (drain->counts_misses) {
		uint64_t missed = programs_missed_runs(&capture->programs);

		if (missed > sched->missed_runs)
			streams_add_loss(&capture->streams, 0, capture->watermark,
					 missed - sched->missed_runs);
		sched->missed_runs = missed;
	}
	return UINT64_MAX;
}

static int sched_after_drain(void *state, struct capture *capture, const struct drain *drain,
			     struct schedscope_error *err)
{
	struct streams *streams = &capture->streams;

	if (capture->watermark == MIN(drain->pause_at, drain->limit))
		streams_check_last_slices(streams, capture->model);
	/* After a loss, a CPU may not switch again for a long time, so it is asked what it runs. */
	for (uint32_t cpu = 0; cpu < streams->count; cpu++) {
		if (streams->cpus[cpu].in_gap)
			programs_probe_cpu(&capture->programs, cpu);
		streams->cpus[cpu].in_gap = false;
	}
	return 0;
}

static void sched_close(void *state)
{
	struct sched_source *sched = state;

	free(sched->cpus);
}

const struct source sched_source = {
	.state_size = sizeof(struct sched_source),
	.open = sched_open,
	.read_ring = sched_read_ring,
	.drain = sched_drain,
	.after_drain = sched_after_drain,
	.close = sched_close,
};
