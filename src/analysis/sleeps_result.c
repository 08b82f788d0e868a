#include "analysis/sleeps_result.h"

enum {
	USUAL_FINDINGS = 5,
	/* Only one sleep of each kind is shown, so many are kept to pick from. */
	STALLS_TO_PICK_FROM = 1000
};

/* The longest sleeps are mostly those of threads with nothing to do, so a known fault ranks higher. */
enum rank {
	RANK_PATTERN,
	RANK_LOCK_OR_IO,
	RANK_USER_THREAD,
	RANK_KERNEL_THREAD,
	RANK_COUNT
};

static enum rank rank_of(const struct stall *stall)
{
	if (stall->chain && stall->chain->pattern)
		return RANK_PATTERN;
	if (stall->breakdown[CAUSE_LOCK] || stall->breakdown[CAUSE_IO])
		return RANK_LOCK_OR_IO;
	return stall->who.is_kthread ? RANK_KERNEL_THREAD : RANK_USER_THREAD;
}

static int begin(void *context, struct report *report, struct schedscope_error *err)
{
	struct sleeps_result *result = context;
	size_t limit = report_stall_limit(report, 0);

	if (!report->options.for_programs)
		limit = MAX(limit, STALLS_TO_PICK_FROM);
	sleeps_begin(&result->sleeps, &report->scope,
		     (struct sleeps_options){ .shortest = report->options.min,
					      .stall_limit = limit,
					      .list_timers = report->options.all });
	return 0;
}

/* Returns false when out of memory. */
static bool select_findings(struct sleeps_result *result, const struct report *report)
{
	struct sleeps *sleeps = &result->sleeps;
	size_t limit = MIN(report_row_limit(report, USUAL_FINDINGS), sleeps->stalls.count);

	result->findings = calloc(limit + 1, sizeof(*result->findings));
	if (!result->findings)
		return false;
	for (enum rank rank = 0; rank < RANK_COUNT; rank++) {
		for (size_t i = 0; i < sleeps->stalls.count && result->finding_count < limit; i++) {
			const struct stall *stall = &sleeps->stalls.items[i];
			struct sleep_tally *tally =
				rank_of(stall) == rank ? sleeps_tally(sleeps, stall) : NULL;

			if (!tally || tally->has_finding)
				continue;
			tally->has_finding = true;
			result->findings[result->finding_count++] = (struct sleep_finding){ stall, tally };
		}
	}
	result->hidden_kinds = sleeps->tallies.count - result->finding_count;
	return true;
}

static uint64_t count_sleeps(const struct sleeps *sleeps)
{
	const struct sleep_tally *tally;
	uint64_t count = 0;

	MAP_FOR_EACH(&sleeps->tallies, tally)
		count += tally->count;
	return count;
}

static int finish(void *context, struct report *report, struct schedscope_error *err)
{
	struct sleeps_result *result = context;
	struct sleeps *sleeps = &result->sleeps;
	struct model *model = report->scope.model;

	sleeps_finish(sleeps);
	stalls_count_left_out(&sleeps->stalls, &model->ledger);
	model->out_of_memory |= !select_findings(result, report);
	result->unlisted_sleeps = count_sleeps(sleeps) - sleeps->stalls.count;
	report->losses = sleeps->losses;
	report->matches_no_thread = !sleeps->threads.count;
	return 0;
}

static void release(void *context)
{
	struct sleeps_result *result = context;

	sleeps_release(&result->sleeps);
	free(result->findings);
}

const struct analysis sleeps_analysis = {
	.result_size = sizeof(struct sleeps_result),
	.needs_scheduler = true,
	.uses_tracepoints = true,
	.begin = begin,
	.finish = finish,
	.release = release,
};
