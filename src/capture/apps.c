#include "capture/apps.h"

#include <poll.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/units.h"

/* A default ring holds a tenth of a second at two million events a second. */
#define IDLE_PERIOD (80 * NS_PER_MS)
#define BUSY_PERIOD (20 * NS_PER_MS)
#define BUSY_AFTERMATH (250 * NS_PER_MS)

enum {
	BYTES_PER_DRAIN = 8 << 20,
	BYTES_WHEN_BUSY = 32 << 10
};

int apps_open(struct apps *apps, struct schedscope_error *err)
{
	apps->buffer = malloc(APP_READ_SIZE);
	return apps->buffer ? app_finder_open(&apps->finder, err) : error_no_memory(err);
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
	for (struct app *app = app_finder_take(apps->finder), *next; app; app = next) {
		struct app **end = &apps->first;

		for (; *end; end = &(*end)->next)
			(*end)->is_replaced |= (*end)->reader.pid == app->reader.pid;
		next = MOVE(app->next);
		*end = app;
		apps->count++;
		apps->last_busy = now;
	}
}

static bool has_ended(const struct app *app)
{
	return app->is_replaced || poll(&(struct pollfd){ app->pidfd, POLLIN, 0 }, 1, 0) > 0;
}

void apps_drain(struct apps *apps, struct app_destination *to)
{
	int64_t budget = BYTES_PER_DRAIN;

	if (!apps->finder)
		return;
	adopt_new(apps, to->latest);

	/* Each may take what is left, but for half a fair share for each of those after it. */
	int64_t others = (int64_t)apps->count, reserved = BYTES_PER_DRAIN / 2 / MAX(others, 1);

	for (struct app **link = &apps->first, *app; (app = *link);) {
		bool is_last_drain = has_ended(app);
		int64_t share = MAX(budget - (others - 1) * reserved, reserved), left = share;

		others--;
		to->may_trigger = may_trigger(apps, app);
		app_reader_drain(&app->reader, to, apps->buffer, &left);
		budget -= share - left;
		if (is_last_drain) {
			/* Whoever still writes there is not that process. */
			if (left <= 0)
				app_records_add_loss(to, &(struct app_writer){ .pid = app->reader.pid }, 1);
			*link = app->next;
			apps->count--;
			app_finder_let_go(apps->finder, app);
		} else {
			link = &app->next;
		}
	}
	if (BYTES_PER_DRAIN - budget > BYTES_WHEN_BUSY)
		apps->last_busy = to->latest;
}

uint64_t apps_next_due(const struct apps *apps, uint64_t now)
{
	return !apps->first ? UINT64_MAX
			    : now + (now < apps->last_busy + BUSY_AFTERMATH ? BUSY_PERIOD : IDLE_PERIOD);
}

void apps_close(struct apps *apps)
{
	for (struct app *app; (app = apps->first); app_finder_let_go(apps->finder, app))
		apps->first = app->next;
	app_finder_close(apps->finder);
	free(apps->buffer);
	*apps = (struct apps){ 0 };
}
