#include "analysis/summary.h"

static void count_wait(struct summary_record *record, const struct state_span *span, uint64_t clipped)
{
	record->stats[span->task->preempted ? SUMMARY_PREEMPTIONS : SUMMARY_WAKEUPS]++;
	record->stats[SUMMARY_MAX_LATENCY] = MAX(record->stats[SUMMARY_MAX_LATENCY], span->end - span->start);
	if (record->woken_early)
		record->stats[SUMMARY_EARLY_WAKEUP] += clipped;
}

static void on_span(void *context, const struct state_span *span)
{
	static const uint8_t figure_of[STATE_COUNT] = {
		[STATE_UNKNOWN] = SUMMARY_UNKNOWN,   [STATE_RUNNING] = SUMMARY_RUNNING,
		[STATE_RUNNABLE] = SUMMARY_RUNNABLE, [STATE_SLEEPING] = SUMMARY_SLEEPING,
		[STATE_BLOCKED] = SUMMARY_BLOCKED,
	};
	struct summary *summary = context;
	const struct scope *scope = summary->threads.scope;
	uint64_t start = MAX(span->start, scope->window.from);

	if (span->state == STATE_RUNNING && span->end >= start) {
		summary->cpus[span->task->cpu].ns[span->task->kind] += span->end - start;
		summary->cpus[span->task->cpu].seen = true;
	}
	if (!losses_screen_span(&summary->losses, scope, span))
		return;

	struct summary_record *record = thread_table_get(&summary->threads, span->task);

	if (!record)
		return;
	record->stats[figure_of[span->state]] += span->end - start;
	if (span->state == STATE_RUNNABLE)
		count_wait(record, span, span->end - start);
	record->woken_early = span->wakeup == &span->task->early_wakeup;
}

static void on_event(void *context, const struct event *event, struct task *task)
{
	struct summary *summary = context;

	losses_note_event(&summary->losses, summary->threads.scope, event);
	if (event->kind == EVENT_FREE)
		thread_table_retire(&summary->threads, task);
}

static void on_switch(void *context, const struct event *event, struct task *next)
{
	struct summary *summary = context;

	summary->cpus[event->cpu].switches +=
		!(event->flags & EVENT_SYNTHETIC) && event->time >= summary->threads.scope->window.from;
}

void summary_begin(struct summary *summary, struct scope *scope)
{
	thread_table_init(&summary->threads, scope, sizeof(struct summary_record), NULL);
	model_observe(scope->model, &(struct observer){ .context = summary,
							.on_switch = on_switch,
							.on_event = on_event,
							.on_span = on_span });
}

bool summary_merge(void *sum, const void *part)
{
	uint64_t *total = ((struct summary_record *)sum)->stats;

	for (size_t i = 0; i < SUMMARY_FIGURE_COUNT; i++)
		total[i] = i == SUMMARY_MAX_LATENCY ? MAX(total[i], summary_figure(part, i))
						    : total[i] + summary_figure(part, i);
	return true;
}

uint64_t summary_figure(const void *record, size_t figure)
{
	return ((const struct summary_record *)record)->stats[figure];
}
