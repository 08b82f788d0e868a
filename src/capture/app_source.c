/* The source of the events of instrumented programs, which it reads from the memory that they share. */
#include "base/error.h"
#include "capture/app_filter.h"
#include "capture/app_finder.h"
#include "capture/source.h"

/* A default ring holds an eighth of a second at four million events a second. */
#define IDLE_PERIOD (80 * NS_PER_MS)
#define BUSY_PERIOD (10 * NS_PER_MS)
#define BUSY_AFTERMATH (250 * NS_PER_MS)
#define END_CHECK_PERIOD (250 * NS_PER_MS)
#define LONGEST_HOLD (3 * NS_PER_S)
#define FIRST_SCAN_TIMEOUT NS_PER_S
/* After the stop, a drain that is still behind for this long reads the rest at once. */
#define LAST_HOLD NS_PER_S
/* A program often names its threads just after its first call. */
#define NAMING_TIME (100 * NS_PER_MS)

enum {
	BYTES_PER_DRAIN = 512 << 10,
	BYTES_WHEN_BUSY = 32 << 10,
	BYTES_AT_THE_END = 64 << 20,
	/* With this many events waiting in the sorter, only the programs that hold them up are read. */
	CROWDED = 1 << 19,
	OVERCROWDED = 4 * CROWDED
};

struct apps {
	struct app_finder *finder;
	struct app_filter filter;
	const struct capture *capture;
	size_t lane;
	bool has_cgroup_filter;
	bool hides_threads;
	uint64_t grace; /* How long a new program has to come to match the task filter. */

	struct app *first;
	size_t count;
	uint8_t *buffer;
	struct app_arena arena;
	uint64_t first_scan_deadline;
	uint64_t start;
	uint64_t end;		/* It is 0 until the stop. */
	uint64_t holding_since; /* It is 0 while the watermark is free. */
	uint64_t last_busy;
	bool is_holding;
	bool is_last_drain;
	uint64_t oldest_unread; /* It is UINT64_MAX if the last drain read everything. */
};

static bool apps_are_wanted(const struct schedscope_capture_options *options)
{
	return !(options->flags & SCHEDSCOPE_CAPTURE_NO_APPS);
}

/* The finder's first scan is slow, so it starts here and runs while the BPF programs load. */
static int apps_prepare(void *state, struct capture *capture, struct programs_request *request,
			struct schedscope_error *err)
{
	const struct schedscope_capture_options *options = request->options;
	struct apps *apps = state;

	*apps = (struct apps){ .capture = capture,
			       .filter = { .programs = &capture->programs, .model = capture->model },
			       .hides_threads = options->flags & SCHEDSCOPE_CAPTURE_HIDE_OTHERS,
			       .has_cgroup_filter = options->cgroups && *options->cgroups,
			       .grace = options->comms && *options->comms ? NAMING_TIME : 0,
			       .buffer = malloc(APP_READ_SIZE) };
	if (!apps->buffer)
		return error_no_memory(err);
	return app_finder_open(task_filter_is_given(options), &apps->finder, err);
}

static int apps_open(void *state, struct capture *capture, const struct schedscope_capture_options *options,
		     struct schedscope_error *err)
{
	struct apps *apps = state;

	apps->lane = source_claim_lanes(capture, 1);
	return source_watch(capture, app_finder_fd(apps->finder), err);
}

static bool may_trigger(const struct apps *apps, const struct app *app)
{
	const struct capture *capture = apps->capture;

	return app->has_trusted_user || (capture->has_trusted_group &&
					 credentials_have_group(&app->credentials, capture->trusted_group));
}

static void adopt_new(struct apps *apps, uint64_t now)
{
	struct app *news = app_finder_take(apps->finder);
	struct map pids = { 0 };

	for (struct app *app = news; app; app = app->next)
		map_put(&pids, (uint32_t)app->reader.pid, app);
	for (struct app *app = news ? apps->first : NULL; app; app = app->next)
		app->has_successor |= map_get(&pids, (uint32_t)app->reader.pid) != NULL;
	map_release(&pids, NULL);
	for (struct app *app; (app = news); apps->count++) {
		news = app->next;
		app->next = apps->first;
		app->found_at = now;
		/*
		 * Every scan brings back the programs that the filter left out, so those do not count as
		 * activity.
		 */
		if (app->has_called || app->stage == APP_OPEN)
			apps->last_busy = now;
		apps->first = app;
	}
}

/* Returns whether to keep the program. One that is waiting for our answer gets no grace. */
static bool decide(struct apps *apps, struct app *app, const struct app_destination *to)
{
	if (app_filter_matches(&apps->filter, to->sorter, app->reader.pid, to->latest)) {
		app_finder_admit(apps->finder, app);
		return true;
	}
	return !app_filter_knows(&apps->filter, app->found_at + (app->handed >= 0 ? apps->grace : 0));
}

/*
 * Returns whether a program that the first scan found is, or may yet be, about to be opened. It records
 * nothing until then, unlike one that has called.
 */
static bool is_awaited(struct apps *apps, struct app *app, const struct sorter *sorter, uint64_t now)
{
	if (app->has_called)
		return false;
	if (app->stage == APP_UNDECIDED && app_filter_matches(&apps->filter, sorter, app->reader.pid, now))
		app_finder_admit(apps->finder, app);
	return app->stage == APP_OPENING ||
	       (app->stage == APP_UNDECIDED && !app_filter_knows(&apps->filter, app->found_at));
}

/* The trace begins once the programs that were already running record for it. */
static bool apps_are_starting(void *state, struct capture *capture)
{
	struct apps *apps = state;
	uint64_t now = capture_now(capture);
	bool is_starting = !app_finder_has_scanned(apps->finder);

	if (!apps->first_scan_deadline)
		apps->first_scan_deadline = now + FIRST_SCAN_TIMEOUT;
	adopt_new(apps, now);
	for (struct app *app = apps->first; app; app = app->next)
		is_starting |= is_awaited(apps, app, &capture->sorter, now);
	return is_starting && now < apps->first_scan_deadline;
}

/* A task can leave the filter's cgroups. */
static bool still_matches(struct apps *apps, const struct app *app, const struct app_destination *to)
{
	return !apps->has_cgroup_filter ||
	       app_filter_matches(&apps->filter, to->sorter, app->reader.pid, to->latest);
}

/* Returns whether to keep the program. */
static bool read_app(struct apps *apps, struct app *app, struct app_destination *to, int64_t *budget)
{
	bool is_wanted = true;

	if (to->latest >= app->next_check) {
		is_wanted = !app->next_check || still_matches(apps, app, to);
		app->next_check = to->latest + END_CHECK_PERIOD;
		if (!app->ended_at && app_has_ended(app))
			app->ended_at = to->latest;
	}
	ledger_add(to->ledger, LEFT_OUT_APP_STARTS, app->missed_start);
	app->missed_start = false;
	to->may_trigger = may_trigger(apps, app);
	app->complete_until = app_reader_drain(&app->reader, to, apps->buffer, budget);
	if (app->complete_until == UINT64_MAX)
		return is_wanted && !app->ended_at;
	if (apps->is_last_drain) {
		ledger_add(to->ledger, LEFT_OUT_APP_ENDS, app->complete_until < apps->end);
		return false;
	}
	/* Whatever writes to the memory long after the program's end is not that process, and is not read. */
	return !app->ended_at || app->complete_until <= app->ended_at + END_CHECK_PERIOD;
}

static size_t count_waiting(const struct app_destination *to)
{
	const struct sorter *sorter = to->sorter;

	return to->lane < sorter->lane_count ? sorter->lanes[to->lane].end - sorter->lanes[to->lane].first
					     : 0;
}

/* A program may take the rest of the budget, less half a fair share for each of the `others` after it. */
static int64_t share_of(const struct apps *apps, const struct app *app, const struct app_destination *to,
			int64_t budget, int64_t others)
{
	int64_t reserved = MAX(BYTES_PER_DRAIN / 2 / (int64_t)apps->count, 1);

	if (!apps->is_last_drain && count_waiting(to) > CROWDED && app->complete_until != UINT64_MAX &&
	    app->complete_until > apps->oldest_unread)
		return 0;
	return MAX(budget - others * reserved, reserved);
}

/* Reads or decides on every program. Returns a time that no unread record precedes, or UINT64_MAX. */
static uint64_t visit_all(struct apps *apps, struct app_destination *to, int64_t budget)
{
	int64_t others = (int64_t)apps->count, whole_budget = budget;
	uint64_t complete = UINT64_MAX, oldest_unread = UINT64_MAX;

	for (struct app **link = &apps->first, *app; (app = *link);) {
		enum app_stage stage = app->stage;
		bool is_kept = stage == APP_OPENING || (stage == APP_UNDECIDED && decide(apps, app, to));

		others--;
		if (stage == APP_OPEN) {
			int64_t share = whole_budget ? share_of(apps, app, to, budget, others) : 0,
				left = share;

			is_kept = read_app(apps, app, to, &left);
			budget -= share - left;
			oldest_unread = MIN(oldest_unread, is_kept ? app->complete_until : UINT64_MAX);
		}
		if (is_kept) {
			complete = MIN(complete, stage == APP_OPEN ? UINT64_MAX : app->since);
			link = &app->next;
			continue;
		}
		if (stage == APP_OPEN)
			app_reader_forget_events(&app->reader);
		*link = app->next;
		apps->count--;
		app_finder_let_go(apps->finder, app);
	}
	if (whole_budget - budget > BYTES_WHEN_BUSY + (int64_t)apps->count)
		apps->last_busy = to->latest;
	apps->oldest_unread = oldest_unread;
	return MIN(complete, oldest_unread);
}

/*
 * Limits how long programs hold the watermark back. The limit counts from when the hold began, since the
 * collector itself may have been stopped before that.
 */
static uint64_t limit_hold(struct apps *apps, uint64_t complete, uint64_t now)
{
	if (complete >= now - MIN(now, LONGEST_HOLD)) {
		apps->holding_since = 0;
		return complete;
	}
	if (!apps->holding_since)
		apps->holding_since = now;
	return now - apps->holding_since < LONGEST_HOLD ? complete : now - LONGEST_HOLD;
}

/* While the scheduler's ring is filling up nothing is read, so that the programs' rings fill in its place. */
static int64_t drain_budget(const struct apps *apps)
{
	const struct ringbuf *event_ring = &apps->capture->programs.event_ring;

	if (apps->is_last_drain)
		return BYTES_AT_THE_END;
	return ringbuf_backlog(event_ring) >= event_ring->size / 2 ? 0 : BYTES_PER_DRAIN;
}

/* The work is bounded however much the programs have written, and none holds the watermark back for long. */
static uint64_t apps_drain(void *state, struct capture *capture, const struct drain *drain)
{
	struct apps *apps = state;
	uint64_t now = capture_now(capture), settled = app_finder_settled_until(apps->finder);

	/* Before the first drain, the model had not heard of every thread. */
	if (!apps->start)
		apps->start = now;
	apps->is_last_drain = apps->end && now > apps->end + LAST_HOLD;
	adopt_new(apps, now);

	struct app_destination to = {
		.sorter = &capture->sorter,
		.lane = apps->lane,
		.arena = &apps->arena,
		.ledger = &capture->model->ledger,
		.start = apps->start,
		.earliest = MAX(capture->watermark + 1, apps->start),
		.latest = now,
		.clock_offset = capture->clock_offset,
		.hides_threads = apps->hides_threads,
	};
	uint64_t complete = visit_all(apps, &to, drain_budget(apps));

	app_finder_count_left_out(apps->finder, to.ledger);
	complete = MIN(complete, settled);
	apps->is_holding = complete < now;
	if (apps->is_last_drain || count_waiting(&to) > OVERCROWDED)
		return UINT64_MAX;
	/* An unread record can have the very time that was returned. */
	return limit_hold(apps, MAX(complete, to.earliest) - 1, now);
}

/* Programs make no system call to wake us, so their rings are polled. */
static uint64_t apps_next_due(const void *state, uint64_t now)
{
	const struct apps *apps = state;

	if (apps->first && apps->oldest_unread != UINT64_MAX)
		return now;
	if (apps->is_holding || now < apps->last_busy + BUSY_AFTERMATH)
		return now + BUSY_PERIOD;
	return apps->first ? now + IDLE_PERIOD : UINT64_MAX;
}

static void apps_stop(void *state, struct capture *capture)
{
	struct apps *apps = state;

	apps->end = capture_now(capture);
}

/* Lets the programs stop recording for us. It leaves the state zeroed, so it can be called again. */
static void apps_close(void *state)
{
	struct apps *apps = state;

	for (struct app *app = apps->first; app; app = app->next)
		if (app->stage == APP_OPEN)
			app_reader_forget_events(&app->reader);
	app_finder_close(apps->finder, apps->first);
	app_filter_release(&apps->filter);
	app_arena_release(&apps->arena);
	free(apps->buffer);
	*apps = (struct apps){ 0 };
}

const struct source app_source = {
	.state_size = sizeof(struct apps),
	.is_wanted = apps_are_wanted,
	.prepare = apps_prepare,
	.open = apps_open,
	.is_starting = apps_are_starting,
	.drain = apps_drain,
	.next_due = apps_next_due,
	.stop = apps_stop,
	.detach = apps_close,
	.close = apps_close,
};
