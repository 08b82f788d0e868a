#include "analysis/latency.h"

#include "base/clock.h"

/* The timeline covers this much at first. */
#define SHORTEST_TIMELINE (100 * NS_PER_MS)

const char *const latency_sort_keys[LATENCY_STAT_COUNT] = {
	[LATENCY_WAITS] = "waits", [LATENCY_TOTAL] = "total", [LATENCY_P50] = "p50",
	[LATENCY_P99] = "p99",	   [LATENCY_P999] = "p999",   [LATENCY_MAX] = "max",
};

/* Doubles the slots' width until the timeline reaches that far into the window. */
static void widen_timeline(struct latency_result *latency, uint64_t offset)
{
	for (; offset / TIMELINE_SLOTS >= latency->slot_ns; latency->slot_ns *= 2)
		for (size_t i = 0; i < TIMELINE_SLOTS; i++)
			latency->timeline[i] = 2 * i < TIMELINE_SLOTS ? MAX(latency->timeline[2 * i],
									    latency->timeline[2 * i + 1])
								      : 0;
}

static void note_long_wait(struct latency_result *latency, const struct state_span *span)
{
	struct identity who = identity_of(span->task);
	uint64_t offset = span->end - latency->threads.scope->window.from;

	if (!scope_includes(latency->threads.scope, &who))
		return;
	widen_timeline(latency, offset);

	uint64_t *slot = &latency->timeline[offset / latency->slot_ns];

	*slot = MAX(*slot, span->end - span->start);
}

static void on_span(void *context, const struct state_span *span)
{
	struct latency_result *latency = context;
	struct scope *scope = latency->threads.scope;
	uint64_t length = span->end - span->start;

	if (!losses_screen_span(&latency->report->losses, scope, span) || span->state != STATE_RUNNABLE)
		return;

	struct latency_row *row = thread_table_get(&latency->threads, span->task);

	if (!row ||
	    !histogram_add(&row->waits[span->task->preempted ? WAIT_AFTER_PREEMPTION : WAIT_AFTER_WAKEUP],
			   length)) {
		scope->model->out_of_memory = true;
		return;
	}
	if (length >= row->worst) {
		row->worst = length;
		row->worst_start = span->start;
	}
	if (length >= latency->report->options.min) {
		row->long_waits++;
		note_long_wait(latency, span);
	}
}

static void on_event(void *context, const struct event *event, struct task *task)
{
	struct latency_result *latency = context;

	losses_note_event(&latency->report->losses, latency->threads.scope, event);
	if (event->kind == EVENT_FREE)
		thread_table_retire(&latency->threads, task);
}

static void release_row(void *row)
{
	for (size_t kind = 0; kind < WAIT_KIND_COUNT; kind++)
		histogram_release(&((struct latency_row *)row)->waits[kind]);
}

static int begin(void *context, struct report *report, struct schedscope_error *err)
{
	struct latency_result *latency = context;

	latency->report = report;
	latency->slot_ns = SHORTEST_TIMELINE / TIMELINE_SLOTS;
	thread_table_init(&latency->threads, &report->scope, sizeof(struct latency_row), release_row);
	model_observe(report->scope.model,
		      &(struct observer){ .on_span = on_span, .on_event = on_event, .context = latency });
	return 0;
}

uint64_t latency_of(const struct histogram *waits, enum latency_stat stat)
{
	static const uint32_t per_mille[] = {
		[LATENCY_P50] = 500, [LATENCY_P99] = 990, [LATENCY_P999] = 999, [LATENCY_MAX] = 1000
	};

	if (stat == LATENCY_WAITS)
		return waits->count;
	return stat == LATENCY_TOTAL ? waits->total : histogram_percentile(waits, per_mille[stat]);
}

static uint64_t row_stat(const void *row, size_t stat)
{
	return latency_of(&((const struct latency_row *)row)->waits[WAIT_ANY], (enum latency_stat)stat);
}

static bool merge_rows(void *sum, const void *part)
{
	struct latency_row *total = sum;
	const struct latency_row *row = part;

	for (size_t kind = 0; kind < WAIT_KIND_COUNT; kind++)
		if (!histogram_merge(&total->waits[kind], &row->waits[kind]))
			return false;
	total->long_waits += row->long_waits;
	if (row->worst > total->worst) {
		total->worst = row->worst;
		total->worst_start = row->worst_start;
	}
	return true;
}

/* If any wait was long, only the rows with long waits matter, unless --top asks for a number of rows. */
static bool is_dull(const void *pointer, size_t row_count, const void *context)
{
	const struct latency_result *latency = context;
	const struct latency_row *row = pointer;

	return !row->waits[WAIT_ANY].count ||
	       (latency->total.long_waits && !row->long_waits && !latency->report->options.top);
}

static int finish(void *context, struct report *report, struct schedscope_error *err)
{
	struct latency_result *latency = context;
	struct model *model = report->scope.model;

	thread_table_finish(&latency->threads, true);
	widen_timeline(latency, model->now - report->scope.window.from);
	for (size_t i = 0; i < latency->threads.count; i++) {
		struct latency_row *row = (struct latency_row *)latency->threads.rows[i];

		for (size_t kind = 0; kind < WAIT_ANY; kind++)
			model->out_of_memory |= !histogram_merge(&row->waits[WAIT_ANY], &row->waits[kind]);
		if (row->worst > latency->total.worst)
			latency->worst_tid = row->thread.who.tid;
		model->out_of_memory |= !merge_rows(&latency->total, row);
	}
	ranking_make(&latency->ranking, &latency->threads, report,
		     &(struct ranking_rules){ row_stat, merge_rows, is_dull, latency });
	report->matches_no_thread = !latency->threads.count;
	return 0;
}

static void release(void *context)
{
	struct latency_result *latency = context;

	ranking_release(&latency->ranking);
	thread_table_release(&latency->threads);
	release_row(&latency->total);
}

const struct analysis latency_analysis = {
	.result_size = sizeof(struct latency_result),
	.needs_scheduler = true,
	.begin = begin,
	.finish = finish,
	.release = release,
};
