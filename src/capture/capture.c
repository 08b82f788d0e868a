#include "capture/capture.h"

#include <assert.h>
#include <sys/epoll.h>

#include "base/error.h"
#include "base/machine.h"
#include "capture/sleepers.h"
#include "capture/source.h"

/* A handler is short, but a hypervisor can stop its CPU in the middle of one. */
#define LONGEST_HANDLER (2 * NS_PER_S)
#define MISS_COUNT_PERIOD NS_PER_S
#define START_PAUSE (200 * NS_PER_US)

enum {
	ROUNDS_PER_DRAIN = 3
};

/*
 * Every step goes through the sources in this order, except that closing goes backwards. Tasks follow the
 * scheduler, since switches send task records too.
 */
static const struct source *const all_sources[] = {
	&sched_source,	    &packet_source, &task_source, &sleep_source, &poll_source,
	&tracepoint_source, &stack_source,  &app_source,  &probe_source, &pod_source,
};

static_assert(ARRAY_SIZE(all_sources) <= SOURCE_LIMIT, "raise SOURCE_LIMIT");

/* Visits the open sources that have that function. */
#define FOR_EACH_SOURCE(source, capture, function)                                                           \
	for (const struct open_source *source = (capture)->sources;                                          \
	     source < (capture)->sources + (capture)->source_count; source++)                                \
		if (source->type->function)

static int add_sources(struct capture *capture, const struct schedscope_capture_options *options,
		       struct schedscope_error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(all_sources); i++) {
		const struct source *type = all_sources[i];

		if (type->is_wanted && !type->is_wanted(options))
			continue;

		void *state = calloc(1, type->state_size);

		if (!state)
			return error_no_memory(err);
		capture->sources[capture->source_count++] = (struct open_source){ type, state };
	}
	return 0;
}

static int load_programs(struct capture *capture, const struct schedscope_capture_options *options,
			 struct schedscope_error *err)
{
	struct programs_request request = { .options = options,
					    .tracepoints = &capture->tracepoints,
					    .warnings = &capture->warnings };
	int rc = task_filter_build(&request.tasks, options, &request.settings, &request.globs, err);

	FOR_EACH_SOURCE(source, capture, prepare) {
		if (rc == 0)
			rc = source->type->prepare(source->state, capture, &request, err);
	}
	if (rc == 0)
		rc = programs_load(&capture->programs, &request, err);
	free(request.tasks.keys);
	free(request.globs.items);
	return rc;
}

int capture_open(struct capture *capture, struct model *model,
		 const struct schedscope_capture_options *options, struct schedscope_error *err)
{
	capture->model = model;
	capture->epoll_fd = -1;
	capture->clock_offset = machine_clock_offset("boottime");
	model->ledger_from = UINT64_MAX;

	int rc = kernel_check_lockdown(err);

	if (rc < 0 || (rc = add_sources(capture, options, err)) < 0 ||
	    (rc = load_programs(capture, options, err)) < 0)
		return rc;
	model->in_pid_namespace = capture->programs.in_pid_namespace;
	capture->lanes_claimed = LANE_FIRST_CPU + capture->programs.cpus;
	capture->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (capture->epoll_fd < 0)
		return kernel_explain_refusal(error_code(errno), "wait for events", err);
	FOR_EACH_SOURCE(source, capture, open) {
		if ((rc = source->type->open(source->state, capture, options, err)) < 0)
			return rc;
	}
	return 0;
}

/* Returns the time up to which every event of the rings has reached the sorter. */
static uint64_t read_rings(struct capture *capture)
{
	const struct round round = {
		.horizon = capture_now(capture) - SETTLE_TIME,
		.is_strained = capture->output_is_behind || programs_are_strained(&capture->programs),
	};
	uint64_t complete = 0;

	/* A round falls short if it catches a CPU in a handler. */
	for (int i = 0; i < ROUNDS_PER_DRAIN && complete < round.horizon; i++) {
		complete = round.horizon;
		FOR_EACH_SOURCE(source, capture, read_ring) {
			uint64_t until = source->type->read_ring(source->state, capture, &round);

			complete = MIN(complete, until);
		}
	}
	return complete;
}

static int probe_cpus(struct capture *capture)
{
	int rc = 0;

	for (uint32_t cpu = 0; rc == 0 && cpu < capture->programs.cpus; cpu++)
		rc = programs_probe_cpu(&capture->programs, cpu);
	capture->probed_at = capture_now(capture);
	return rc;
}

/*
 * Reads the rings, and returns how far they let the watermark go. A trace may end at the pause or the limit.
 * Only a later event shows whether a CPU's last slice is true, so the watermark stays short of that time
 * until every CPU has answered a probe.
 */
static uint64_t read_rings_until_end(struct capture *capture, const struct drain *drain)
{
	uint64_t end = MIN(drain->pause_at, drain->limit);

	if (capture->probed_at < end && end < capture_now(capture)) {
		probe_cpus(capture);
		clock_sleep(SETTLE_TIME);
	}

	uint64_t complete = read_rings(capture);
	bool has_answers = end <= capture->probed_at && capture->probed_at <= complete;

	return MIN(complete, has_answers ? end : end - 1);
}

/* The end of a trace is checked against the events after it, so those must be in the sorter too. */
static void release(struct capture *capture, const struct drain *drain)
{
	bool may_end = drain_may_end_trace(drain, capture->watermark);
	uint64_t until = may_end ? UINT64_MAX : capture->watermark;

	if (capture->shortcut.release && !may_end) {
		capture->shortcut.release(capture->shortcut.context, until);
		return;
	}
	capture_settle_model(capture);
	streams_sum_served(&capture->streams, until);
	streams_feed(&capture->streams, capture->model, capture->watermark);
	if (may_end)
		streams_release_rest(&capture->streams);
}

int capture_drain(struct capture *capture, uint64_t limit, struct schedscope_error *err)
{
	const struct drain drain = {
		.limit = limit,
		.pause_at = capture->pause_at > capture->watermark ? capture->pause_at : UINT64_MAX,
		.counts_misses = capture->watermark >= capture->next_miss_count,
	};
	uint64_t complete = read_rings_until_end(capture, &drain);

	FOR_EACH_SOURCE(source, capture, drain) {
		uint64_t until = source->type->drain(source->state, capture, &drain);

		complete = MIN(complete, until);
	}
	capture->watermark = MAX(capture->watermark, complete);
	if (drain.counts_misses)
		capture->next_miss_count = capture->watermark + MISS_COUNT_PERIOD;
	release(capture, &drain);
	if (capture->sorter.out_of_memory || capture->model->out_of_memory)
		return error_no_memory(err);
	FOR_EACH_SOURCE(source, capture, after_drain) {
		int rc = source->type->after_drain(source->state, capture, &drain, err);

		if (rc < 0)
			return rc;
	}
	return 0;
}

static int drain_until(struct capture *capture, uint64_t time, struct schedscope_error *err)
{
	uint64_t deadline = capture_now(capture) + LONGEST_HANDLER;
	int rc;

	capture->next_miss_count = 0;
	while ((rc = capture_drain(capture, time, err)) == 0 && capture->watermark < time &&
	       capture_now(capture) < deadline)
		clock_sleep(SETTLE_TIME);
	return rc;
}

static bool is_any_starting(struct capture *capture)
{
	bool is_starting = false;

	FOR_EACH_SOURCE(source, capture, is_starting)
		is_starting |= source->type->is_starting(source->state, capture);
	return is_starting;
}

int capture_start(struct capture *capture, struct schedscope_error *err)
{
	int rc = programs_attach(&capture->programs, err);

	if (rc < 0)
		return rc;
	FOR_EACH_SOURCE(source, capture, start) {
		if ((rc = source->type->start(source->state, capture, err)) < 0)
			return rc;
	}
	if ((rc = probe_cpus(capture)) < 0)
		return kernel_explain_refusal(rc, "look at what each CPU runs", err);
	while (is_any_starting(capture)) {
		clock_sleep(START_PAUSE);
		read_rings(capture);
	}
	if ((rc = drain_until(capture, capture_now(capture), err)) < 0)
		return rc;
	capture->is_recording = true;
	capture->model->ledger_from = capture->watermark;
	FOR_EACH_SOURCE(source, capture, begin) {
		if ((rc = source->type->begin(source->state, capture, err)) < 0)
			return rc;
	}
	return 0;
}

uint64_t capture_next_due(const struct capture *capture, uint64_t now)
{
	uint64_t due = UINT64_MAX;

	if (capture->pause_at > capture->watermark && capture->pause_at != UINT64_MAX)
		due = MAX(capture->pause_at, now) + NS_PER_MS;
	FOR_EACH_SOURCE(source, capture, next_due) {
		uint64_t next = source->type->next_due(source->state, now);

		due = MIN(due, next);
	}
	return due;
}

int capture_stop(struct capture *capture, uint64_t time, struct schedscope_error *err)
{
	/* The rings are emptied first, since a source can take a while to stop. */
	clock_sleep(SETTLE_TIME);
	read_rings(capture);

	/* A failed pass must not cost the last events. */
	if (sleepers_take(capture, MAX(time, capture->watermark), 0, err) < 0)
		ledger_add(&capture->model->ledger, LEFT_OUT_SLEEPERS, 1);
	FOR_EACH_SOURCE(source, capture, stop)
		source->type->stop(source->state, capture);
	capture->pause_at = 0;
	capture_settle_model(capture);
	capture->shortcut = (struct shortcut){ 0 };

	int rc = drain_until(capture, time, err);

	programs_detach(&capture->programs);
	FOR_EACH_SOURCE(source, capture, detach)
		source->type->detach(source->state);
	return rc;
}

void capture_close(struct capture *capture)
{
	if (!capture->model)
		return;
	while (capture->source_count) {
		const struct open_source *source = &capture->sources[--capture->source_count];

		if (source->type->close)
			source->type->close(source->state);
		free(source->state);
	}
	programs_unload(&capture->programs);
	symbols_release(&capture->kernel_symbols);
	sorter_release(&capture->sorter);
	tracepoint_set_release(&capture->tracepoints);
	warnings_release(&capture->warnings);
	close_scoped(&capture->epoll_fd);
}
