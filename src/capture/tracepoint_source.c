/* The source of the tracepoints that the user selected. Its state is a struct tracepoint_streams. */
#include "base/error.h"
#include "capture/source.h"
#include "capture/tracepoint_streams.h"

static bool tracepoints_are_wanted(const struct schedscope_capture_options *options)
{
	return (options->events && *options->events) || options->flags & SCHEDSCOPE_CAPTURE_FLOWS;
}

static int tracepoints_prepare(void *state, struct capture *capture, struct programs_request *request,
			       struct schedscope_error *err)
{
	return tracepoint_set_build(&capture->tracepoints, request->options, capture->model, &request->globs,
				    &capture->warnings, err);
}

static int tracepoints_open(void *state, struct capture *capture,
			    const struct schedscope_capture_options *options, struct schedscope_error *err)
{
	struct tracepoint_streams *streams = state;
	const struct programs *programs = &capture->programs;
	size_t stages = programs->tracepoint_stages.size / sizeof(struct tracepoint_stage);

	*streams = (struct tracepoint_streams){
		.stages = programs->tracepoint_stages.bytes,
		.ring_losses = programs->tracepoint_losses.bytes,
		.streams = calloc(stages + 1, sizeof(struct tracepoint_stream)),
		.count = stages,
		.set = &capture->tracepoints,
		.model = capture->model,
		.sorter = &capture->sorter,
		.first_lane = source_claim_lanes(capture, stages + 1),
	};
	if (!streams->streams)
		return error_no_memory(err);
	if (tracepoint_set_needs_symbols(&capture->tracepoints))
		streams->symbolizer =
			(struct symbolizer){ symbols_find_name, source_kernel_symbols(capture) };
	return stages ? source_watch(capture, programs->tracepoint_ring.fd, err) : 0;
}

/* What the kernel skipped before the start is no loss. */
static int tracepoints_start(void *state, struct capture *capture, struct schedscope_error *err)
{
	for (size_t i = 0; i < capture->tracepoints.count; i++)
		attachments_take_skipped(&capture->programs.attachments, i);
	programs_switch_on_tracepoints(&capture->programs);
	return 0;
}

static uint64_t tracepoints_read_ring(void *state, struct capture *capture, const struct round *round)
{
	struct tracepoint_streams *streams = state;

	if (tracepoint_streams_watermark(streams) < round->horizon) {
		streams->shedding = round->is_strained;
		tracepoint_streams_mark(streams, round->horizon);
		if (ringbuf_consume(&capture->programs.tracepoint_ring, tracepoint_streams_take_block,
				    streams))
			tracepoint_streams_take_stages(streams);
	}
	return tracepoint_streams_watermark(streams);
}

static uint64_t tracepoints_drain(void *streams, struct capture *capture, const struct drain *drain)
{
	struct tracepoint_set *set = &capture->tracepoints;

	for (size_t i = 0; drain->counts_misses && i < set->count; i++)
		set->events[i].skipped += attachments_take_skipped(&capture->programs.attachments, i);
	tracepoint_streams_report_losses(streams, capture->watermark + 1, capture_now(capture));
	return UINT64_MAX;
}

static void tracepoints_close(void *state)
{
	struct tracepoint_streams *streams = state;

	free(streams->streams);
}

const struct source tracepoint_source = {
	.state_size = sizeof(struct tracepoint_streams),
	.is_wanted = tracepoints_are_wanted,
	.prepare = tracepoints_prepare,
	.open = tracepoints_open,
	.start = tracepoints_start,
	.read_ring = tracepoints_read_ring,
	.drain = tracepoints_drain,
	.close = tracepoints_close,
};
