#include "analysis/why_result.h"

#include "analysis/baseline.h"

enum {
	USUAL_FINDINGS = 5,
	FINDINGS_IN_A_PAGE = 12,
	USUAL_STALLS = 3,
	USUAL_IDLE_FINDINGS = 3
};

static void begin(struct why_result *result, struct report *report, enum waits_view view)
{
	const struct report_options *options = &report->options;

	waits_begin(&result->waits, &report->scope,
		    (struct waits_options){ .long_wait = options->min,
					    .grouping = options->grouping,
					    .has_grouping = options->has_grouping,
					    .section = options->section,
					    .view = view,
					    .shortest_listed = options->has_min ? options->min : 0,
					    .list_limit =
						    options->for_programs ? report_stall_limit(report, 0) : 0,
					    .lists_timers = options->all,
					    .skips_far_spans = true,
					    .sums_threads = options->for_programs });
}

static int begin_waits(void *result, struct report *report, struct schedscope_error *err)
{
	begin(result, report, VIEW_CPU_WAITS);
	return 0;
}

static int begin_sleeps(void *result, struct report *report, struct schedscope_error *err)
{
	begin(result, report, VIEW_SLEEPS);
	return 0;
}

/* The text of --sleeps has only sleeps that something other than the thread's own timer ended. */
static bool is_in_view(const struct why_result *result, const struct report *report,
		       const struct finding *finding)
{
	if (result->waits.options.view != VIEW_SLEEPS || report->options.for_programs)
		return true;
	return finding->example && finding->example->is_sleep &&
	       (finding->key.cause != CAUSE_TIMER || !finding->is_idle || report->options.all);
}

static void select_findings(struct why_result *result, const struct report *report)
{
	const struct report_options *options = &report->options;
	const struct findings *findings = &result->findings;
	size_t limit = options->for_programs ? report_stall_limit(report, 0)
					     : report_row_limit(report, options->for_page ? FINDINGS_IN_A_PAGE
											  : USUAL_FINDINGS);
	size_t stalls_left = options->top ? 0 : USUAL_STALLS;
	bool lists_idle = options->all || options->for_programs || result->waits.options.view == VIEW_SLEEPS;

	size_t idle_left = lists_idle ? limit : 0;

	/* Whoever asks about idle threads is told what they wait for. */
	if (!lists_idle && scope_is_filtered(&report->scope))
		idle_left = findings->busy_count ? 1 : USUAL_IDLE_FINDINGS;
	for (size_t i = 0; i < findings->count; i++) {
		const struct finding *finding = findings->items[i];
		bool has_room = result->shown_count < limit;

		if (!is_in_view(result, report, finding))
			continue;
		if (finding->is_idle && !lists_idle && findings->busy_count)
			has_room = (finding->key.verdict == VERDICT_GUESSED_IDLE ||
				    findings_may_be_back_off(finding)) &&
				   finding->ns > findings->items[0]->ns &&
				   !(finding->key.flags & ACCOUNT_BRIEF);
		if (finding->is_idle ? has_room && idle_left && idle_left--
				     : has_room || (finding->is_stall && stalls_left && stalls_left--)) {
			result->shown[result->shown_count++] = finding;
		} else if (finding->is_idle) {
			result->hidden_idle_ns += finding->ns;
		} else {
			result->hidden_count++;
			result->hidden_ns += finding->ns;
		}
	}
}

static void count_unlisted(struct why_result *result, const struct report *report)
{
	const struct waits *waits = &result->waits;
	uint64_t all = waits->long_sleeps, listed = 0;

	for (size_t i = 0; waits->options.view == VIEW_CPU_WAITS && i < waits->threads.count; i++)
		all += ((const struct wait_thread *)waits->threads.rows[i])->long_waits;
	for (size_t i = 0; i < waits->listed.count; i++)
		listed += waits->listed.items[i].duration >= report->options.min;
	result->unlisted_waits = all - MIN(listed, all);
}

static int finish(void *context, struct report *report, struct schedscope_error *err)
{
	struct why_result *result = context;
	struct waits *waits = &result->waits;
	struct model *model = report->scope.model;

	if (model->out_of_memory)
		return 0;
	waits_finish(waits);
	findings_make(&result->findings, waits, report_recorded_ns(report));
	if (report->baseline)
		baseline_judge(report->baseline, &result->findings, waits, report_recorded_ns(report));
	stalls_count_left_out(&waits->listed, &model->ledger);
	result->shown = calloc(result->findings.count + 1, sizeof(const struct finding *));
	result->occupants = calloc(waits->threads.count + 1, sizeof(*result->occupants));
	if (!result->shown || !result->occupants) {
		model->out_of_memory = true;
		return 0;
	}
	for (size_t i = 0; report->options.for_programs && i < waits->threads.count; i++) {
		const struct wait_thread *thread = (const struct wait_thread *)waits->threads.rows[i];

		if (thread->cpu_waits) {
			findings_sum_occupants(waits, &thread->cpu_waits->occupants, &result->occupants[i]);
			activity_sums_sort(&thread->cpu_waits->activities);
		}
	}
	select_findings(result, report);
	count_unlisted(result, report);
	report->losses = waits->losses;
	report->matches_no_thread = !waits->threads.count;
	return 0;
}

static void add_to_baseline(void *context, struct baseline *baseline)
{
	struct waits *waits = &((struct why_result *)context)->waits;

	waits_finish(waits);
	baseline_add(baseline, waits);
}

static void release(void *context)
{
	struct why_result *result = context;

	for (size_t i = 0; result->occupants && i < result->waits.threads.count; i++)
		free(result->occupants[i].items);
	free(result->occupants);
	free(result->shown);
	findings_release(&result->findings);
	waits_release(&result->waits);
}

/* A sleep's facts come when it ends, which can be after the window. */
#define WHY_ANALYSIS(begin_view, add)                                                                        \
	{                                                                                                    \
		.result_size = sizeof(struct why_result), .needs_scheduler = true, .uses_tracepoints = true, \
		.reads_past_window = true, .begin = (begin_view), .finish = finish,                          \
		.add_to_baseline = (add), .release = release                                                 \
	}

const struct analysis why_analysis = WHY_ANALYSIS(begin_waits, add_to_baseline),
		      sleeps_analysis = WHY_ANALYSIS(begin_sleeps, NULL);
