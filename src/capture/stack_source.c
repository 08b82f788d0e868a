/* The source of stacks. The stack worker's thread reads their ring, and this collects what it has finished.
 */
#include "capture/source.h"
#include "capture/stack_worker.h"

struct stack_source {
	struct stack_worker *worker;
	size_t lane;
	uint64_t shortest_offcpu;
};

static bool stacks_are_wanted(const struct schedscope_capture_options *options)
{
	return options->stacks != 0;
}

static int stacks_open(void *state, struct capture *capture, const struct schedscope_capture_options *options,
		       struct schedscope_error *err)
{
	struct stack_source *stacks = state;

	stacks->lane = source_claim_lanes(capture, 1);
	stacks->shortest_offcpu = options->min_block_ns;
	return stack_worker_open(&capture->programs, source_kernel_symbols(capture), options->frequency,
				 capture->clock_offset, &stacks->worker, err);
}

static int stacks_begin(void *state, struct capture *capture, struct schedscope_error *err)
{
	struct stack_source *stacks = state;

	model_time_offcpu(capture->model, capture->watermark, stacks->shortest_offcpu);
	return stack_worker_start(stacks->worker, capture->model, err);
}

static uint64_t stacks_drain(void *state, struct capture *capture, const struct drain *drain)
{
	struct stack_source *stacks = state;
	uint64_t now = capture_now(capture);

	if (!capture->is_recording)
		return UINT64_MAX;
	if (now > drain->pause_at)
		stack_worker_hurry(stacks->worker);

	uint64_t complete =
		stack_worker_collect(stacks->worker, &capture->sorter, stacks->lane, now, drain->limit);

	capture->model->out_of_memory |= stack_worker_lacked_memory(stacks->worker);
	return complete;
}

static void stacks_stop(void *state, struct capture *capture)
{
	struct stack_source *stacks = state;

	stack_worker_finish(stacks->worker);
}

static void stacks_close(void *state)
{
	struct stack_source *stacks = state;

	stack_worker_close(stacks->worker);
}

const struct source stack_source = {
	.state_size = sizeof(struct stack_source),
	.is_wanted = stacks_are_wanted,
	.open = stacks_open,
	.begin = stacks_begin,
	.drain = stacks_drain,
	.stop = stacks_stop,
	.close = stacks_close,
};
