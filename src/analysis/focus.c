#include "analysis/focus.h"

#include "base/clock.h"

#define LEAST_MARGIN (100 * NS_PER_US)
#define MARGIN_OF_A_MOMENT (50 * NS_PER_MS)

/* Returns the times that the moment may stand for. Reports round theirs to a millisecond. */
static struct window around_moment(const struct report *report)
{
	return (struct window){ report->at - MIN(report->at, NS_PER_MS),
				report->at + MAX(report->at_step, NS_PER_MS) };
}

/* Returns whether that has become the focus. Findings come in the order of their rank. */
static bool offer(struct focus *focus, enum focus_subject subject, struct window time, struct identity who)
{
	const struct report *report = focus->report;
	struct window moment = around_moment(report);
	bool is_exact = report->at && report->scope.tids && time.from >= moment.from;
	uint64_t ns = time.to - time.from;

	if (report->at && (time.from > moment.to || time.to < moment.from))
		return false;
	if (!is_exact && subject != FOCUS_FINDING && (subject == FOCUS_SPAN || ns < report->options.min))
		return false;
	if (is_exact != focus->is_exact ? !is_exact
	    : subject != focus->subject ? subject < focus->subject
					: subject == FOCUS_FINDING || ns <= focus->time.to - focus->time.from)
		return false;
	if (!scope_includes(&report->scope, &who))
		return false;
	focus->subject = subject;
	focus->is_exact = is_exact;
	focus->time = time;
	focus->who = who;
	focus->cpu_count = 0;
	return true;
}

static void add_thread(struct focus *focus, int32_t tid)
{
	for (size_t i = 0; i < focus->tid_count; i++)
		if (focus->tids[i] == tid)
			return;
	if (tid && focus->tid_count < FOCUS_THREADS)
		focus->tids[focus->tid_count++] = tid;
}

static void on_span(void *context, const struct state_span *span)
{
	struct focus *focus = context;
	bool is_cpu_wait = span->state == STATE_RUNNABLE;

	if (span->task->kind == TASK_THREAD && span->start <= around_moment(focus->report).to &&
	    offer(focus, is_cpu_wait ? FOCUS_CPU_WAIT : FOCUS_SPAN, (struct window){ span->start, span->end },
		  identity_of(span->task)) &&
	    is_cpu_wait)
		focus->cpus[focus->cpu_count++] = span->task->cpu;
}

static void note_drawn(void *context, const struct event *event, struct task *task)
{
	struct focus *focus = context;

	focus->drawn.to = focus->report->scope.model->now;
	if (!focus->drawn.from)
		focus->drawn.from = focus->drawn.to;
}

static void on_event(void *context, const struct event *event, struct task *task)
{
	struct focus *focus = context;

	if (event->kind != EVENT_APP)
		return;
	note_drawn(focus, event, task);
	if (focus->report->at && event->app->kind == APP_END && task && task->section)
		offer(focus, FOCUS_SECTION,
		      (struct window){ task->section->start, focus->report->scope.model->now },
		      identity_of(task));
}

static int begin(void *context, struct report *report, struct schedscope_error *err)
{
	struct focus *focus = context;

	focus->report = report;
	model_observe(report->scope.model, &(struct observer){ .context = focus,
							       .on_switch = note_drawn,
							       .on_span = report->at ? on_span : NULL,
							       .on_event = on_event });

	int rc = why_analysis.begin(&focus->why, report, err);

	worst_timelines_begin(&focus->worst, &focus->why.waits);
	return rc;
}

static void offer_finding(struct focus *focus, const struct finding *finding)
{
	const struct worst_wait *worst = &finding->worst;
	uint64_t end = finding->example ? finding->example->start + finding->example->duration
					: worst->start + MAX(worst->ns, worst->elapsed);

	if (offer(focus, FOCUS_FINDING, (struct window){ worst->start, MAX(end, worst->start) }, worst->who))
		focus->finding = finding;
}

static void add_parties(struct focus *focus, const struct finding *finding)
{
	const struct wait_timeline *timeline = worst_timelines_get(&focus->worst, finding->worst_account);
	const struct stall *example = finding->example;

	for (size_t i = 0; timeline && i < timeline->lane_count; i++)
		if (timeline->lanes[i].is_cpu)
			focus->cpus[focus->cpu_count++] = timeline->lanes[i].cpu;
		else
			add_thread(focus, timeline->lanes[i].who.tid);
	for (size_t i = 0; example && i < MIN(example->occupant_count, FOCUS_OCCUPANTS); i++)
		if (example->occupants[i].ns >= example->duration / 10)
			add_thread(focus, example->occupants[i].who.tid);
}

/* The UI ignores a view that reaches beyond its first or last event. Only our recorder marks its end with
 * one. */
static void choose_view(struct focus *focus, const struct report *report)
{
	struct window time = focus->subject ? focus->time : around_moment(report);
	uint64_t margin = focus->subject ? MAX((time.to - time.from) / 4, LEAST_MARGIN) : MARGIN_OF_A_MOMENT;
	uint64_t first = MAX(report->scope.window.from, focus->drawn.from) + NS_PER_US;
	uint64_t last = report->scope.window.from + report->duration;

	if (!report->format_version || scope_has(&report->scope, FEATURE_NO_SCHEDULER))
		last = MIN(last, focus->drawn.to);
	if (focus->subject || report->at)
		focus->view = (struct window){ MAX(time.from - MIN(margin, time.from), first),
					       MIN(time.to + margin, last) };
}

static int finish(void *context, struct report *report, struct schedscope_error *err)
{
	struct focus *focus = context;
	const struct findings *findings = &focus->why.findings;

	worst_timelines_stop(&focus->worst);

	int rc = why_analysis.finish(&focus->why, report, err);

	for (size_t i = 0; i < findings->busy_count; i++)
		offer_finding(focus, findings->items[i]);
	add_thread(focus, focus->who.tid);
	if (focus->finding)
		add_parties(focus, focus->finding);
	for (const int32_t *tid = report->scope.tids; tid && *tid; tid++)
		add_thread(focus, *tid);
	choose_view(focus, report);
	report->matches_no_thread &= !focus->subject;
	return rc;
}

static void release(void *context)
{
	struct focus *focus = context;

	worst_timelines_release(&focus->worst);
	why_analysis.release(&focus->why);
}

const struct analysis focus_analysis = {
	.result_size = sizeof(struct focus),
	.uses_tracepoints = true,
	.reads_past_window = true,
	.begin = begin,
	.finish = finish,
	.release = release,
};
