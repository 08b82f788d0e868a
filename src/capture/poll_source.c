/* The source of the counters that are polled from /proc. Its state is a struct poller. */
#include "base/error.h"
#include "capture/poller.h"
#include "capture/source.h"

static bool polls_are_wanted(const struct schedscope_capture_options *options)
{
	return options->counters && *options->counters;
}

static bool matches_filter(const void *programs, int32_t pid)
{
	return programs_filter_matches(programs, pid);
}

static int polls_prepare(void *state, struct capture *capture, struct programs_request *request,
			 struct schedscope_error *err)
{
	struct poller *poller = state;

	poller->matches_filter = matches_filter;
	poller->context = &capture->programs;
	for (const char *const *list = request->options->counters; *list; list++) {
		int rc = poller_add(poller, *list, err);

		if (rc < 0)
			return rc;
	}
	return poller_prepare(poller, &capture->warnings, err);
}

/* Polling comes after the drain, so that the model lists the latest processes. */
static int polls_after_drain(void *poller, struct capture *capture, const struct drain *drain,
			     struct schedscope_error *err)
{
	for (enum poll_group group = 0; capture->is_recording && group < POLL_GROUP_COUNT; group++) {
		struct event event = { .time = capture_now(capture), .kind = EVENT_COUNTERS };

		if (!poller_read(poller, group, capture->model, event.time, &event.counters))
			return error_no_memory(err);
		if (event.counters)
			sorter_push(&capture->sorter, LANE_TASKS, &event);
	}
	return 0;
}

static uint64_t polls_next_due(const void *poller, uint64_t now)
{
	return poller_next_due(poller);
}

static void polls_close(void *poller)
{
	poller_release(poller);
}

const struct source poll_source = {
	.state_size = sizeof(struct poller),
	.is_wanted = polls_are_wanted,
	.prepare = polls_prepare,
	.after_drain = polls_after_drain,
	.next_due = polls_next_due,
	.close = polls_close,
};
