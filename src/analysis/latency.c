#include "analysis/latency.h"

#include "base/clock.h"

static void widen_timeline(struct latency *latency, uint64_t offset)
{
	for (; offset / TIMELINE_SLOTS >= latency->slot_ns; latency->slot_ns *= 2)
		for (size_t i = 0; i < TIMELINE_SLOTS; i++)
			latency->timeline[i] = 2 * i < TIMELINE_SLOTS ? MAX(latency->timeline[2 * i],
									    latency->timeline[2 * i + 1])
								      : 0;
}

static void note_long_wait(struct latency *latency, const struct state_span *span)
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
	struct latency *latency = context;
	struct scope *scope = latency->threads.scope;
	uint64_t length = span->end - span->start;

	if (!losses_screen_span(&latency->losses, scope, span) || span->state != STATE_RUNNABLE)
		return;

	struct latency_record *record = thread_table_get(&latency->threads, span->task);

	if (!record ||
	    !histogram_add(&record->waits[span->task->preempted ? WAIT_AFTER_PREEMPTION : WAIT_AFTER_WAKEUP],
			   length)) {
		scope->model->out_of_memory = true;
		return;
	}
	if (length >= record->worst) {
		record->worst = length;
		record->worst_start = span->start;
	}
	if (length >= latency->long_wait) {
		record->long_waits++;
		note_long_wait(latency, span);
	}
}

static void on_event(void *context, const struct event *event, struct task *task)
{
	struct latency *latency = context;

	losses_note_event(&latency->losses, latency->threads.scope, event);
	if (event->kind == EVENT_FREE)
		thread_table_retire(&latency->threads, task);
}

static void release_record(void *record)
{
	for (size_t kind = 0; kind < WAIT_KIND_COUNT; kind++)
		histogram_release(&((struct latency_record *)record)->waits[kind]);
}

void latency_begin(struct latency *latency, struct scope *scope, uint64_t long_wait)
{
	thread_table_init(&latency->threads, scope, sizeof(struct latency_record), release_record);
	latency->long_wait = long_wait;
	latency->slot_ns = 100 * NS_PER_MS / 64;
	model_observe(scope->model,
		      &(struct observer){ .on_span = on_span, .on_event = on_event, .context = latency });
}

void latency_finish(struct latency *latency)
{
	struct scope *scope = latency->threads.scope;

	thread_table_finish(&latency->threads, true);
	widen_timeline(latency, scope->model->now - scope->window.from);
	for (size_t i = 0; i < latency->threads.count; i++) {
		struct histogram *waits = ((struct latency_record *)latency->threads.rows[i])->waits;

		for (size_t kind = 0; kind < WAIT_ANY; kind++)
			scope->model->out_of_memory |= !histogram_merge(&waits[WAIT_ANY], &waits[kind]);
	}
}

uint64_t latency_of(const struct histogram *waits, enum latency_figure figure)
{
	static const uint32_t per_mille[] = {
		[LATENCY_P50] = 500, [LATENCY_P99] = 990, [LATENCY_P999] = 999, [LATENCY_MAX] = 1000
	};

	if (figure == LATENCY_WAITS)
		return waits->count;
	return figure == LATENCY_TOTAL ? waits->total : histogram_percentile(waits, per_mille[figure]);
}

bool latency_merge(void *sum, const void *part)
{
	struct latency_record *total = sum;
	const struct latency_record *record = part;

	for (size_t kind = 0; kind < WAIT_KIND_COUNT; kind++)
		if (!histogram_merge(&total->waits[kind], &record->waits[kind]))
			return false;
	total->long_waits += record->long_waits;
	if (record->worst > total->worst) {
		total->worst = record->worst;
		total->worst_start = record->worst_start;
	}
	return true;
}

uint64_t latency_figure(const void *record, size_t figure)
{
	return latency_of(&((const struct latency_record *)record)->waits[WAIT_ANY],
			  (enum latency_figure)figure);
}
