/* The source of sleeps' facts and of what disks have served. Their records share the scheduler's ring. */
#include <sys/random.h>

#include "capture/sleep_calls.h"
#include "capture/sleepers.h"
#include "capture/source.h"

/* This is far longer than any event waits in the sorter. */
#define GC_PERIOD (10 * NS_PER_S)
#define SHORTEST_REPAIR_PERIOD (250 * NS_PER_MS)

enum {
	PAUSE_PER_PASS = 20 /* Passes after losses take at most one part in this many of our time. */
};

struct sleep_source {
	struct sleep_decoder *decoder;
	uint64_t repaired_until; /* Threads have been looked at since every loss that ended by this time. */
	uint64_t next_repair;
	uint64_t last_gc;
};

static int sleeps_open(void *state, struct capture *capture, const struct schedscope_capture_options *options,
		       struct schedscope_error *err)
{
	struct sleep_source *sleeps = state;

	sleeps->decoder = capture->streams.sleeps = &capture->sleeps;
	capture->sleeps = (struct sleep_decoder){ .sorter = &capture->sorter,
						  .served_lane = source_claim_lanes(capture, 1),
						  .objects.model = capture->model };
	if (getrandom(&capture->sleeps.secret, sizeof(capture->sleeps.secret), GRND_NONBLOCK) < 0)
		capture->sleeps.secret = map_mix(capture_now(capture));
	sleep_calls_fill(capture->programs.shared->call_classes);
	return 0;
}

static int sleeps_begin(void *state, struct capture *capture, struct schedscope_error *err)
{
	/* The recording is worth having even without the threads that were asleep already. */
	ledger_add(&capture->model->ledger, LEFT_OUT_SLEEPERS, sleepers_take_at_start(capture, NULL) < 0);
	return 0;
}

static uint64_t sleeps_drain(void *state, struct capture *capture, const struct drain *drain)
{
	static const struct {
		enum handler_limit limit;
		enum left_out row;
	} rows[] = {
		{ LIMIT_SLEEP_RECORDS, LEFT_OUT_SLEEP_FACTS },
		{ LIMIT_SLEEPERS, LEFT_OUT_SLEEPERS },
		{ LIMIT_POLL_ENTRIES, LEFT_OUT_LARGE_POLLS },
		{ LIMIT_SUBMITTERS, LEFT_OUT_SUBMITTERS },
	};

	for (size_t i = 0; drain->counts_misses && i < ARRAY_SIZE(rows); i++)
		ledger_add(&capture->model->ledger, rows[i].row,
			   programs_take_limits_met(&capture->programs, rows[i].limit));
	return UINT64_MAX;
}

static int sleeps_after_drain(void *state, struct capture *capture, const struct drain *drain,
			      struct schedscope_error *err)
{
	struct sleep_source *sleeps = state;
	const struct model *model = capture->model;

	if (capture->watermark >= sleeps->last_gc + GC_PERIOD) {
		sleeps->last_gc = capture->watermark;
		if (sleep_objects_forget(&sleeps->decoder->objects))
			programs_redescribe_objects(&capture->programs);
	}

	bool has_lost = model->dropping_cpus || model->last_drop_end > sleeps->repaired_until;
	uint64_t start = capture_now(capture);

	if (!has_lost || !capture->is_recording || start < sleeps->next_repair ||
	    capture->watermark >= drain->limit)
		return 0;

	ledger_add(&capture->model->ledger, LEFT_OUT_SLEEPERS, sleepers_take_now(capture, 0, NULL) < 0);

	uint64_t end = capture_now(capture);

	sleeps->repaired_until = capture->watermark;
	sleeps->next_repair = end + MAX((end - start) * PAUSE_PER_PASS, SHORTEST_REPAIR_PERIOD);
	return 0;
}

static void sleeps_close(void *state)
{
	struct sleep_source *sleeps = state;

	if (sleeps->decoder)
		sleep_decoder_release(sleeps->decoder);
}

const struct source sleep_source = {
	.state_size = sizeof(struct sleep_source),
	.open = sleeps_open,
	.begin = sleeps_begin,
	.drain = sleeps_drain,
	.after_drain = sleeps_after_drain,
	.close = sleeps_close,
};
