#include "analysis/why_result.h"

enum {
	USUAL_WAITS = 10,
	USUAL_THREADS = 3
};

static int begin(void *context, struct report *report, struct schedscope_error *err)
{
	struct why_result *result = context;
	const struct report_options *options = &report->options;

	why_begin(&result->why, &report->scope,
		  (struct why_options){ .long_wait = options->min,
					.shortest_stall = options->has_min ? options->min : 0,
					.stall_limit = report_stall_limit(report, USUAL_WAITS) });
	return 0;
}

/* Only the first part is named whatever its size. Returns false when out of memory. */
static bool sum_occupancy(const struct stall *stall, struct occupancy *out)
{
	uint64_t worth_a_mention = stall->duration / 20, worth_a_name = stall->duration / 5;
	struct culprits culprits = { 0 };
	bool ok = culprits_add(&culprits, stall->occupants, stall->occupant_count);
	uint64_t handler_ns = culprits_handler_ns(&culprits, stall->breakdown), other_ns = culprits.total_ns;

	culprits_sort(&culprits);
	out->handler_ns = handler_ns > worth_a_mention ? handler_ns : 0;
	for (size_t i = 0; i < MIN(culprits.count, OCCUPANCY_NAMES); i++) {
		const struct culprit *culprit = &culprits.items[i];

		if ((i || out->handler_ns) && culprit->ns < worth_a_name)
			break;
		out->names[out->name_count++] =
			(struct occupancy_name){ .comm = culprit->comm,
						 .first_tid = culprit->tids[0],
						 .thread_count = culprit->thread_count,
						 .more_threads = culprit->more_threads,
						 .ns = culprit->ns };
		other_ns -= culprit->ns;
	}
	out->other_ns = other_ns > worth_a_mention ? other_ns : 0;
	culprits_release(&culprits);
	return ok;
}

static bool has_stacks(const struct stall *stall)
{
	return stall->stacks[STACK_CPU] || stall->stacks[STACK_OFF_CPU] || stall->stacks[STACK_WAKER];
}

/* Returns false when out of memory. */
static bool select_waits(struct why_result *result, const struct report *report)
{
	const struct stalls *stalls = &result->why.stalls;

	while (result->waits_shown < stalls->count &&
	       stalls->items[result->waits_shown].duration >= report->options.min)
		result->waits_shown++;
	result->occupancies = calloc(result->waits_shown + 1, sizeof(*result->occupancies));
	if (!result->occupancies)
		return false;
	for (size_t i = 0; i < result->waits_shown; i++) {
		if (!sum_occupancy(&stalls->items[i], &result->occupancies[i]))
			return false;
		if (!result->with_stacks && has_stacks(&stalls->items[i]))
			result->with_stacks = &stalls->items[i];
	}
	return true;
}

static void select_threads(struct why_result *result, const struct report *report)
{
	uint64_t long_waits = 0, longest_sleep = 0;

	for (size_t i = 0; i < result->why.threads.count; i++) {
		const struct why_row *row = why_row_at(&result->why, i);

		long_waits += row->long_waits;
		if (row->long_waits && result->delayed_threads == i)
			result->delayed_threads++;
		if (row->worst_sleep > longest_sleep && row->worst_sleep >= report->options.min) {
			longest_sleep = row->worst_sleep;
			result->sleeper = row;
		}
	}
	result->threads_shown = MIN(result->delayed_threads, report->options.all ? SIZE_MAX : USUAL_THREADS);
	result->unlisted_waits = long_waits - MIN(result->waits_shown, long_waits);
}

static int finish(void *context, struct report *report, struct schedscope_error *err)
{
	struct why_result *result = context;
	struct model *model = report->scope.model;

	why_finish(&result->why);
	stalls_count_left_out(&result->why.stalls, &model->ledger);
	model->out_of_memory |= !select_waits(result, report);
	select_threads(result, report);
	report->losses = result->why.losses;
	report->matches_no_thread = !result->why.threads.count;
	return 0;
}

static void release(void *context)
{
	struct why_result *result = context;

	why_release(&result->why);
	free(result->occupancies);
}

const struct analysis why_analysis = {
	.result_size = sizeof(struct why_result),
	.needs_scheduler = true,
	.uses_tracepoints = true,
	.begin = begin,
	.finish = finish,
	.release = release,
};
