#include "analysis/delays.h"

#include "base/clock.h"

void delays_begin(struct delays *delays, struct model *model, uint32_t features)
{
	delays->machine.features = features;
	delays->machine.cpus = (uint32_t)sysconf(_SC_NPROCESSORS_ONLN);
	delays->scope = (struct scope){ .model = model,
					.machine = &delays->machine,
					.window = { UINT64_MAX, UINT64_MAX } };
	why_begin(&delays->why, &delays->scope, (struct why_options){ .long_wait = NS_PER_MS, .live = true });
}

void delays_start(struct delays *delays, uint64_t start)
{
	delays->scope.window.from = start;
}

static struct delay explain(const struct why_row *row)
{
	struct delay delay = { .row = row, .cause = cause_largest(row->breakdown) };

	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		delay.explained_ns += row->breakdown[cause];
	delay.has_culprit =
		row->culprits.count && (delay.cause == CAUSE_CONTENTION || delay.cause == CAUSE_REALTIME);
	if (delay.has_culprit) {
		delay.culprit = row->culprits.items[0];
		/* Samples may have missed some of the culprit's threads. */
		delay.culprit.more_threads |= row->is_estimate;
	}
	delay.ns = delay.has_culprit ? delay.culprit.ns : row->breakdown[delay.cause];
	return delay;
}

void delays_finish(struct delays *delays)
{
	why_finish(&delays->why);
	for (size_t i = 0; i < delays->why.threads.count && delays->count < DELAYS_SHOWN; i++) {
		const struct why_row *row = why_row_at(&delays->why, i);
		const struct identity *who = &row->thread.who;

		if (row->long_waits && (who->local_pid ? who->local_pid : who->pid) != getpid())
			delays->items[delays->count++] = explain(row);
	}
}

void delays_release(struct delays *delays)
{
	why_release(&delays->why);
}
