#include "analysis/delays.h"

#include "base/clock.h"

void delays_begin(struct delays *delays, struct model *model, uint32_t features)
{
	machine_describe(&delays->machine);
	delays->machine.features = features;
	delays->scope = (struct scope){ .model = model,
					.machine = &delays->machine,
					.window = { UINT64_MAX, UINT64_MAX } };
	waits_begin(&delays->waits, &delays->scope,
		    (struct waits_options){ .long_wait = NS_PER_MS, .sums_threads = true, .live = true });
}

void delays_choose(struct delays *delays, bool (*chooses)(const void *context, int32_t tid),
		   const void *context)
{
	delays->scope.chooses = chooses;
	delays->scope.context = context;
}

void delays_start(struct delays *delays, uint64_t start)
{
	delays->scope.window.from = start;
}

static struct delay explain(struct waits *waits, const struct wait_thread *thread)
{
	const struct cpu_wait_sums *sums = thread->cpu_waits;
	struct delay delay = { .thread = thread, .cause = cause_largest(sums->breakdown) };
	struct culprit_sums occupants = { 0 };

	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		delay.explained_ns += sums->breakdown[cause];
	findings_sum_occupants(waits, &sums->occupants, &occupants);
	delay.has_culprit =
		occupants.count && (delay.cause == CAUSE_CONTENTION || delay.cause == CAUSE_REALTIME);
	if (delay.has_culprit)
		delay.culprit = occupants.items[0];
	delay.ns = delay.has_culprit ? delay.culprit.ns : sums->breakdown[delay.cause];
	free(occupants.items);
	return delay;
}

void delays_finish(struct delays *delays)
{
	struct waits *waits = &delays->waits;
	const struct model *model = delays->scope.model;

	if (model->out_of_memory)
		return;
	waits_finish(waits);
	findings_make(&delays->findings, waits, model->now - MIN(delays->scope.window.from, model->now));
	for (size_t i = 0; i < waits->threads.count && delays->count < DELAYS_SHOWN; i++) {
		const struct wait_thread *thread = (const struct wait_thread *)waits->threads.rows[i];
		const struct identity *who = &thread->row.who;

		if (thread->cpu_waits && (who->local_pid ? who->local_pid : who->pid) != getpid())
			delays->items[delays->count++] = explain(waits, thread);
	}
}

void delays_release(struct delays *delays)
{
	findings_release(&delays->findings);
	waits_release(&delays->waits);
}
