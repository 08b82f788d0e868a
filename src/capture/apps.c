#include "capture/apps.h"

#include "base/clock.h"
#include "base/error.h"

/* A default ring holds an eighth of a second at four million events a second. */
#define IDLE_PERIOD (80 * NS_PER_MS)
#define BUSY_PERIOD (10 * NS_PER_MS)
#define BUSY_AFTERMATH (250 * NS_PER_MS)
#define END_CHECK_PERIOD (250 * NS_PER_MS)
#define LONGEST_HOLD (3 * NS_PER_S)
#define LAST_HOLD NS_PER_S /* At the capture's end. */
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

static bool has_task_filter(const struct schedscope_capture_options *options)
{
	return (options->pids && *options->pids) || (options->tids && *options->tids) ||
	       (options->comms && *options->comms) || (options->cgroups && *options->cgroups) ||
	       options->flags & SCHEDSCOPE_CAPTURE_ONLY_CHILDREN;
}

int apps_open(struct apps *apps, const struct schedscope_capture_options *options,
	      const struct programs *programs, struct model *model, struct schedscope_error *err)
{
	if (options->flags & SCHEDSCOPE_CAPTURE_NO_APPS)
		return 0;
	*apps = (struct apps){ .model = model,
			       .filter = { .programs = programs, .model = model },
			       .is_filtered = has_task_filter(options),
			       .hides_threads = options->flags & SCHEDSCOPE_CAPTURE_HIDE_OTHERS,
			       .has_cgroup_filter = options->cgroups && *options->cgroups,
			       .grace = options->comms && *options->comms ? NAMING_TIME : 0,
			       .buffer = malloc(APP_READ_SIZE) };
	return apps->buffer ? app_finder_open(apps->is_filtered, &apps->finder, err) : error_no_memory(err);
}

void apps_trust_group(struct apps *apps, gid_t group)
{
	apps->has_trusted_group = true;
	apps->trusted_group = group;
}

static bool may_trigger(const struct apps *apps, const struct app *app)
{
	return app->has_trusted_user ||
	       (apps->has_trusted_group && credentials_have_group(&app->credentials, apps->trusted_group));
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
		/* Every scan brings the programs that the filter has left out again. */
		if (app->has_called || app->stage == APP_OPEN)
			apps->last_busy = now;
		apps->first = app;
	}
}

/* Returns whether to keep the program. One that is waiting for our answer gets no grace. */
static bool decide(struct apps *apps, struct app *app, const struct app_destination *to)
{
	if (app_filter_chose(&apps->filter, to->sorter, app->reader.pid, to->latest)) {
		app_finder_admit(apps->finder, app);
		return true;
	}
	return !app_filter_knows(&apps->filter, app->found_at + (app->handed >= 0 ? apps->grace : 0));
}

/* A task can leave a chosen cgroup. */
static bool is_still_chosen(struct apps *apps, const struct app *app, const struct app_destination *to)
{
	return !apps->has_cgroup_filter ||
	       app_filter_chose(&apps->filter, to->sorter, app->reader.pid, to->latest);
}

/* Returns whether to keep the program. */
static bool read_app(struct apps *apps, struct app *app, struct app_destination *to, int64_t *budget)
{
	bool is_wanted = true;

	if (to->latest >= app->next_check) {
		is_wanted = !app->next_check || is_still_chosen(apps, app, to);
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
	/* Whoever writes there after its end is not that process. */
	return !app->ended_at || app->complete_until <= app->ended_at + END_CHECK_PERIOD;
}

static size_t count_waiting(const struct app_destination *to)
{
	const struct sorter *sorter = to->sorter;

	return to->lane < sorter->lane_count ? sorter->lanes[to->lane].end - sorter->lanes[to->lane].first
					     : 0;
}

/* Each may take what is left, but for half a fair share for each of those after it. */
static int64_t share_of(const struct apps *apps, const struct app *app, const struct app_destination *to,
			int64_t budget, int64_t others)
{
	int64_t reserved = MAX(BYTES_PER_DRAIN / 2 / (int64_t)apps->count, 1);

	if (!apps->is_last_drain && count_waiting(to) > CROWDED && app->complete_until != UINT64_MAX &&
	    app->complete_until > apps->oldest_unread)
		return 0;
	return MAX(budget - others * reserved, reserved);
}

/* Returns a time that nothing unread precedes, or UINT64_MAX. */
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

/* The time counts from when the hold began, since the collector itself may have been stopped before that. */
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

uint64_t apps_drain(struct apps *apps, struct app_destination *to, bool is_strained)
{
	if (!apps->finder)
		return UINT64_MAX;

	uint64_t now = to->latest, settled = app_finder_settled_until(apps->finder);

	/* Before that, the model had not heard of every thread. */
	apps->start = apps->start ? apps->start : now;
	to->start = apps->start;
	to->earliest = MAX(to->earliest, apps->start);
	to->arena = &apps->arena;
	to->ledger = &apps->model->ledger;
	to->hides_threads = apps->hides_threads;
	apps->is_last_drain = apps->end && now > apps->end + LAST_HOLD;
	adopt_new(apps, now);

	uint64_t complete = visit_all(apps, to,
				      apps->is_last_drain ? BYTES_AT_THE_END
				      : is_strained	  ? 0
							  : BYTES_PER_DRAIN);

	app_finder_count_left_out(apps->finder, to->ledger);
	complete = MIN(complete, settled);
	apps->is_holding = complete < now;
	if (apps->is_last_drain || count_waiting(to) > OVERCROWDED)
		return UINT64_MAX;
	/* An unread record can have the very time that was returned. */
	return limit_hold(apps, MAX(complete, to->earliest) - 1, now);
}

void apps_hurry(struct apps *apps, uint64_t now)
{
	apps->end = now;
}

uint64_t apps_next_due(const struct apps *apps, uint64_t now)
{
	if (apps->first && apps->oldest_unread != UINT64_MAX)
		return now;
	if (apps->is_holding || (apps->finder && now < apps->last_busy + BUSY_AFTERMATH))
		return now + BUSY_PERIOD;
	return apps->first ? now + IDLE_PERIOD : UINT64_MAX;
}

void apps_close(struct apps *apps)
{
	for (struct app *app = apps->first; app; app = app->next)
		if (app->stage == APP_OPEN)
			app_reader_forget_events(&app->reader);
	app_finder_close(apps->finder, apps->first);
	app_filter_release(&apps->filter);
	app_arena_release(&apps->arena);
	free(apps->buffer);
	*apps = (struct apps){ 0 };
}
