#include "analysis/summary.h"

enum {
	MOST_CPUS_SHOWN = 16
};

const char *const summary_sort_keys[SUMMARY_STAT_COUNT] = {
	[SUMMARY_RUNNING] = "running", [SUMMARY_RUNNABLE] = "runnable", [SUMMARY_SLEEPING] = "sleeping",
	[SUMMARY_BLOCKED] = "blocked", [SUMMARY_WAKEUPS] = "wakeups",	[SUMMARY_PREEMPTIONS] = "preemptions",
	[SUMMARY_MAX_LATENCY] = "max",
};

static void count_wait(struct summary_row *row, const struct state_span *span, uint64_t clipped)
{
	row->stats[span->task->preempted ? SUMMARY_PREEMPTIONS : SUMMARY_WAKEUPS]++;
	row->stats[SUMMARY_MAX_LATENCY] = MAX(row->stats[SUMMARY_MAX_LATENCY], span->end - span->start);
	if (row->woken_early)
		row->stats[SUMMARY_EARLY_WAKEUP] += clipped;
}

static void on_span(void *context, const struct state_span *span)
{
	static const uint8_t stat_of[STATE_COUNT] = {
		[STATE_UNKNOWN] = SUMMARY_UNKNOWN,   [STATE_RUNNING] = SUMMARY_RUNNING,
		[STATE_RUNNABLE] = SUMMARY_RUNNABLE, [STATE_SLEEPING] = SUMMARY_SLEEPING,
		[STATE_BLOCKED] = SUMMARY_BLOCKED,
	};
	struct summary_result *summary = context;
	const struct scope *scope = summary->threads.scope;
	uint64_t start = MAX(span->start, scope->window.from);

	if (span->state == STATE_RUNNING && span->end >= start) {
		summary->cpus[span->task->cpu].ns[span->task->kind] += span->end - start;
		summary->cpus[span->task->cpu].seen = true;
	}
	if (!losses_screen_span(&summary->report->losses, scope, span))
		return;

	struct summary_row *row = thread_table_get(&summary->threads, span->task);

	if (!row)
		return;
	row->stats[stat_of[span->state]] += span->end - start;
	if (span->state == STATE_RUNNABLE)
		count_wait(row, span, span->end - start);
	row->woken_early = span->wakeup == &span->task->early_wakeup;
}

static void on_event(void *context, const struct event *event, struct task *task)
{
	struct summary_result *summary = context;

	losses_note_event(&summary->report->losses, summary->threads.scope, event);
	if (event->kind == EVENT_FREE)
		thread_table_retire(&summary->threads, task);
}

static void on_switch(void *context, const struct event *event, struct task *next)
{
	struct summary_result *summary = context;

	summary->cpus[event->cpu].switches +=
		!(event->flags & EVENT_SYNTHETIC) && event->time >= summary->threads.scope->window.from;
}

static int begin(void *context, struct report *report, struct schedscope_error *err)
{
	struct summary_result *summary = context;

	summary->report = report;
	thread_table_init(&summary->threads, &report->scope, sizeof(struct summary_row), NULL);
	model_observe(report->scope.model, &(struct observer){ .context = summary,
							       .on_switch = on_switch,
							       .on_event = on_event,
							       .on_span = on_span });
	return 0;
}

static uint64_t row_stat(const void *row, size_t stat)
{
	return ((const struct summary_row *)row)->stats[stat];
}

static bool merge_rows(void *sum, const void *part)
{
	uint64_t *total = ((struct summary_row *)sum)->stats;

	for (size_t i = 0; i < SUMMARY_STAT_COUNT; i++)
		total[i] = i == SUMMARY_MAX_LATENCY ? MAX(total[i], row_stat(part, i))
						    : total[i] + row_stat(part, i);
	return true;
}

/* A lone row is what was asked for, even if it only slept. */
static bool is_dull(const void *row, size_t row_count, const void *unused)
{
	return row_count > 1 && !row_stat(row, SUMMARY_RUNNING) && !row_stat(row, SUMMARY_RUNNABLE);
}

static void sum_cpus(struct summary_result *summary)
{
	for (const struct cpu_use *cpu = summary->cpus; cpu < summary->cpus + TRACE_MAX_CPUS; cpu++) {
		for (size_t kind = 0; kind < TASK_KIND_COUNT; kind++)
			summary->all_cpus.ns[kind] += cpu->ns[kind];
		summary->all_cpus.switches += cpu->switches;
		summary->cpu_count += cpu->seen;
	}
}

static int finish(void *context, struct report *report, struct schedscope_error *err)
{
	struct summary_result *summary = context;

	thread_table_finish(&summary->threads, true);
	ranking_make(&summary->ranking, &summary->threads, report,
		     &(struct ranking_rules){ row_stat, merge_rows, is_dull, NULL });
	sum_cpus(summary);
	summary->shows_each_cpu = report->options.all || summary->cpu_count <= MOST_CPUS_SHOWN;
	report->matches_no_thread = !summary->threads.count;
	return 0;
}

static void release(void *context)
{
	struct summary_result *summary = context;

	ranking_release(&summary->ranking);
	thread_table_release(&summary->threads);
}

const struct analysis summary_analysis = {
	.result_size = sizeof(struct summary_result),
	.needs_scheduler = true,
	.begin = begin,
	.finish = finish,
	.release = release,
};
