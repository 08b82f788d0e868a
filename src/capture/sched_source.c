/* The source of switches, wakeups, migrations and interrupts. */
#include "base/error.h"
#include "base/units.h"
#include "capture/source.h"

/* Copying less than this is quicker than waking a thread. */
#define WORTH_SHARING (128 * KIB)

struct sched_source {
	struct streams *streams;
	uint64_t missed_runs; /* How many the model has been told of. */
};

static int sched_open(void *state, struct capture *capture, const struct schedscope_capture_options *options,
		      struct schedscope_error *err)
{
	struct sched_source *sched = state;
	const struct programs *programs = &capture->programs;

	sched->streams = &capture->streams;
	if (!streams_init(sched->streams, programs->stages.bytes, programs->groups, &capture->sorter))
		return error_no_memory(err);

	int rc = source_watch(capture, programs->event_ring.fd, err);

	for (uint32_t group = 0; rc == 0 && group < programs->group_ring_count; group++)
		rc = source_watch(capture, programs->group_rings[group].fd, err);
	return rc;
}

static void read_group(void *context, size_t group)
{
	struct capture *capture = context;

	if (ringbuf_consume(&capture->programs.group_rings[group], streams_take_record, &capture->streams))
		streams_take_stages(&capture->streams, (uint32_t)group);
}

static uint64_t sched_read_ring(void *state, struct capture *capture, const struct round *round)
{
	struct streams *streams = &capture->streams;
	struct programs *programs = &capture->programs;

	streams_mark(streams, round->horizon);
	crew_run(programs_group_backlog(programs) >= WORTH_SHARING ? capture->crew : NULL, read_group,
		 capture, programs->group_ring_count);
	/* A block can be taken for complete only once the facts and the lone records before it are in too. */
	if (!ringbuf_consume(&programs->event_ring, streams_take_record, streams))
		return 0;
	if (!programs->group_ring_count)
		streams_take_stages(streams, 0);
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

	if (drain_may_end_trace(drain, capture->watermark))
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

	if (sched->streams)
		streams_free(sched->streams);
}

const struct source sched_source = {
	.state_size = sizeof(struct sched_source),
	.open = sched_open,
	.read_ring = sched_read_ring,
	.drain = sched_drain,
	.after_drain = sched_after_drain,
	.close = sched_close,
};
