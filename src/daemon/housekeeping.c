#include "daemon/housekeeping.h"

#include <malloc.h>

#include "base/clock.h"
#include "base/units.h"
#include "daemon/notify.h"
#include "session/stats.h"

#define LOSS_WARNING_PERIOD (60 * NS_PER_S)
#define TRIM_PERIOD (30 * NS_PER_S)
#define TIDYING_PERIOD (60 * NS_PER_S)

static void warn_of_losses(struct housekeeping *chores, const struct schedscope_capture_stats *stats)
{
	struct ledger news;

	ledger_take_news(&chores->session->model.ledger, LEFT_OUT_COUNT, &chores->warned_of, &news);

	uint64_t dropped = ledger_get(&news, LEFT_OUT_EVENTS) + ledger_get(&news, LEFT_OUT_TRACEPOINTS) +
			   ledger_get(&news, LEFT_OUT_STACKS);
	uint64_t refused = ledger_get(&news, LEFT_OUT_REFUSED_TRIGGERS);

	if (dropped)
		chores->log.warn("lost %s events and stacks. Record less, or raise --buffer from %s.",
				 units_count(dropped).text, units_size(stats->buffer_bytes).text);
	if (refused)
		chores->log.warn(
			"ignored %s calls of schedscope_trigger() by users other than root and --group. To hear "
			"a service, add a trigger such as 'app,cgroup=/system.slice/NAME.service'.",
			units_count(refused).text);
	if (dropped || refused)
		chores->next_loss_warning = stats->duration_ns + LOSS_WARNING_PERIOD;
}

void housekeeping_run(struct housekeeping *chores)
{
	struct schedscope_capture_stats stats = session_stats(chores->session);
	uint64_t now = stats.duration_ns;

	if (now >= chores->next_loss_warning)
		warn_of_losses(chores, &stats);
	if (!chores->warned_of_filter && session_filter_is_exhausted(chores->session)) {
		chores->warned_of_filter = true;
		chores->log.warn(
			"all the tasks that -p and --tid chose have ended. Recording goes on without them; "
			"--comm and --cgroup also choose later ones.");
	}
	if (now >= chores->next_tidying) {
		archive_tidy(chores->archive);
		chores->next_tidying =
			chores->keep_age ? now + MIN(chores->keep_age / 2, TIDYING_PERIOD) : UINT64_MAX;
	}
	/* Without trimming, the heap would stay as large as the worst burst made it. */
	if (now >= chores->next_trim) {
		malloc_trim(0);
		chores->next_trim = now + TRIM_PERIOD;
	}
	if (now >= chores->next_watchdog) {
		uint64_t period = notify_watchdog_period();

		if (period)
			notify_send("WATCHDOG=1");
		chores->next_watchdog = period ? now + period : UINT64_MAX;
	}
}
