#include "daemon/trigger_stalls.h"

#include "analysis/cpu_waits.h"
#include "analysis/sleep_causes.h"
#include "analysis/sleeps.h"
#include "base/clock.h"
#include "base/text.h"
#include "daemon/trigger_hit.h"

/* Shorter spans cost nothing, and are not counted among the worst so far. */
#define NOTEWORTHY_SPAN NS_PER_MS

enum {
	KINDS_OF_SPANS =
		1U << TRIGGER_LATENCY | 1U << TRIGGER_BLOCKED | 1U << TRIGGER_SLEEP | 1U << TRIGGER_THROTTLED,
	KINDS_OF_WAITS = KINDS_OF_SPANS | 1U << TRIGGER_WAIT,
	/* Following every idle sleep would be costly, so the worst wait counts only from this part of a
	 * threshold. */
	WORST_WAIT_DIVISOR = 4,
	/* A wait that fired nothing is explained again once it has grown by this part. */
	GROWTH_DIVISOR = 8
};

static bool has_fired(const struct trigger_engine *engine, size_t index, struct task *task, uint64_t start)
{
	const uint64_t *fired_until = *SLOT_OF(task, engine->fired_until);

	return fired_until && start < fired_until[index];
}

/* Notes that the trigger holds for the thread, so that this stall fires no more. Returns whether to fire now.
 */
static bool claim_firing(struct trigger_engine *engine, size_t index, struct task *task, uint64_t time)
{
	uint64_t **fired_until = SLOT_OF(task, engine->fired_until);

	if (!*fired_until && !(*fired_until = calloc(engine->count, sizeof(**fired_until)))) {
		engine->scope.model->out_of_memory = true;
		return false;
	}
	(*fired_until)[index] = time;
	return engine->listener.admit(engine->listener.context, index, time);
}

/* Writing a snapshot must not cause another, so the triggers that watch for anything leave our threads out.
 */
static bool watches(const struct trigger_engine *engine, const struct trigger *trigger,
		    const struct task *task)
{
	if (trigger_is_for_any_task(trigger))
		return 1U << trigger->kind & KINDS_OF_SPANS ||
		       !text_starts_with(task->comm.text, "schedscope");
	return trigger_matches_task(trigger, engine->scope.model, task);
}

/* Counts a measure towards the worst. Returns whether it is over the threshold, and has not fired yet. */
static bool is_due(struct trigger_engine *engine, size_t index, struct task *task, uint64_t start,
		   uint64_t ns, bool unfinished)
{
	const struct trigger *trigger = &engine->triggers[index];

	if (ns <= MIN(trigger->threshold, engine->worst[index]) || !watches(engine, trigger, task))
		return false;
	if (!unfinished)
		engine->worst[index] = MAX(engine->worst[index], ns);
	return ns > trigger->threshold && !has_fired(engine, index, task, start);
}

/* A thread can seem to wait or to run because a switch went unseen. A probe of its CPU would show that gap.
 */
static bool is_confirmed(struct trigger_engine *engine, const struct task *task, uint64_t due, uint64_t now)
{
	uint64_t *probed_at = &engine->probed_at[task->cpu % TRACE_MAX_CPUS];

	if (task_is_asleep(task))
		return true;
	if (*probed_at <= due)
		*probed_at = engine->listener.probe(engine->listener.context, task->cpu);
	return *probed_at <= now;
}

/* Returns NULL if the analysis of waits has had no reason to note the thread. */
static const struct wait_thread *noted_thread(const struct trigger_engine *engine, struct task *task)
{
	return (const struct wait_thread *)*SLOT_OF(task, engine->waits.threads.row_of_task);
}

static uint64_t measure_span(const struct trigger_engine *engine, const struct trigger *trigger,
			     const struct state_span *span)
{
	static const enum task_state states[TRIGGER_KIND_COUNT] = {
		[TRIGGER_LATENCY] = STATE_RUNNABLE,
		[TRIGGER_THROTTLED] = STATE_RUNNABLE,
		[TRIGGER_BLOCKED] = STATE_BLOCKED,
		[TRIGGER_SLEEP] = STATE_SLEEPING,
	};

	if (span->state == STATE_UNKNOWN || span->state != states[trigger->kind])
		return 0;
	if (trigger->kind != TRIGGER_THROTTLED)
		return span->end - span->start;

	const struct wait_thread *thread = noted_thread(engine, span->task);

	return thread && thread->path.wait_start == span->start && thread->path.limit == THROTTLE_QUOTA
		       ? thread->path.throttled_end - thread->path.throttled_start
		       : 0;
}

static void fire_on_span(struct trigger_engine *engine, size_t index, const struct state_span *span)
{
	struct wait_thread *thread = engine_thread(&engine->waits, span->task);
	struct explanation explanation;
	struct mark mark;

	if (!thread)
		return;
	if (span->state == STATE_RUNNABLE) {
		cpu_waits_explain(&engine->waits, thread, span, &explanation);
		trigger_hit_describe_wait(&mark, &engine->waits, &explanation);
	} else {
		sleeps_explain(&engine->waits, thread, span, &explanation);
		trigger_hit_describe_sleep(&mark, &engine->waits, span, &explanation);
	}
	engine->listener.fire(engine->listener.context, index, &mark);
}

/* A sleep fires without its facts, rather than late. */
static bool must_wait(struct trigger_engine *engine, const struct state_span *span, uint64_t threshold)
{
	if (facts_budget_lacks(&engine->facts, span->task))
		return facts_budget_ask(&engine->facts, span->task, FACTS_URGENT, span->end);
	return !is_confirmed(engine, span->task, span->start + threshold, span->end);
}

static void on_span(void *context, const struct state_span *span)
{
	struct trigger_engine *engine = context;

	if (span->task->kind != TASK_THREAD)
		return;
	for (size_t i = 0; i < engine->count; i++) {
		const struct trigger *trigger = &engine->triggers[i];

		if (!is_due(engine, i, span->task, span->start, measure_span(engine, trigger, span),
			    span->unfinished) ||
		    (span->unfinished && must_wait(engine, span, trigger->threshold)))
			continue;
		if (claim_firing(engine, i, span->task, span->end))
			fire_on_span(engine, i, span);
	}
}

static uint64_t measure_wait(const struct trigger *trigger, const struct explanation *explanation)
{
	if (trigger->kind != TRIGGER_WAIT)
		return 0;
	if (trigger->has_cause)
		return explanation->breakdown[trigger->cause];
	return explanation->is_idle ? 0 : explanation->ns;
}

static void on_wait(void *context, const struct explanation *explanation)
{
	struct trigger_engine *engine = context;
	struct task *task = explanation->task;
	struct mark mark;

	for (size_t i = 0; i < engine->count; i++) {
		uint64_t ns = measure_wait(&engine->triggers[i], explanation);

		if (!is_due(engine, i, task, explanation->start, ns, explanation->unfinished) ||
		    !claim_firing(engine, i, task, explanation->end))
			continue;
		trigger_hit_describe_wait(&mark, &engine->waits, explanation);
		engine->listener.fire(engine->listener.context, i, &mark);
	}
}

/* Returns the greatest threshold of a wait trigger that the thread's wait has passed without firing it, or 0.
 */
static uint64_t passed_threshold(const struct trigger_engine *engine, struct task *task, uint64_t start,
				 uint64_t now)
{
	uint64_t passed = 0;

	for (size_t i = 0; i < engine->count; i++) {
		const struct trigger *trigger = &engine->triggers[i];

		if (trigger->kind == TRIGGER_WAIT && now - start > trigger->threshold &&
		    !has_fired(engine, i, task, task->since) && watches(engine, trigger, task))
			passed = MAX(passed, trigger->threshold);
	}
	return passed;
}

/*
 * The analysis holds back sleeps that have timed out, in case the wait goes on. A lock can be retried for
 * ever, in sleeps too short to be asked for their facts, so what is held back is judged as it stands.
 */
static void sweep_timeouts(struct trigger_engine *engine, struct task *task)
{
	const struct wait_thread *thread = noted_thread(engine, task);
	const struct sleep *sleep = thread ? &thread->sleep : NULL;
	uint64_t *judged_at = SLOT_OF(task, engine->judged_at);

	if (!sleep || !sleep->slices || sleep->ns <= engine->least_threshold || sleep->end <= *judged_at)
		return;

	struct account_key key = sleep_causes_classify(&engine->waits, thread, sleep);
	struct explanation explanation = { .task = task,
					   .state = sleep->state,
					   .start = sleep->start,
					   .end = sleep->end,
					   .ns = sleep->ns,
					   .is_idle = key.verdict != VERDICT_NEVER_IDLE,
					   .address = sleep->facts.address,
					   .account = accounts_get(&engine->waits.accounts, key) };

	explanation.breakdown[key.cause] = sleep->ns;
	*judged_at = sleep->end;
	on_wait(engine, &explanation);
}

/* Whether a sleep is idle hangs on its facts, so it waits for them. */
static void sweep_wait(struct trigger_engine *engine, struct task *task, uint64_t now)
{
	const struct wait_thread *thread = noted_thread(engine, task);
	uint64_t start =
		thread && thread->sleep.slices && task_is_asleep(task) ? thread->sleep.start : task->since;
	uint64_t *judged_at = SLOT_OF(task, engine->judged_at), threshold;
	struct explanation explanation;

	if ((*judged_at > task->since && now - *judged_at < (*judged_at - start) / GROWTH_DIVISOR) ||
	    !(threshold = passed_threshold(engine, task, start, now)))
		return;
	if (facts_budget_lacks(&engine->facts, task) &&
	    (task->state == STATE_BLOCKED || !task->traits.is_kthread)) {
		facts_budget_ask(&engine->facts, task,
				 task->state == STATE_BLOCKED ? FACTS_URGENT : FACTS_ROUTINE, now);
	} else if (is_confirmed(engine, task, start + threshold, now) &&
		   waits_explain_open(&engine->waits, task, now, &explanation)) {
		*judged_at = now;
		on_wait(engine, &explanation);
	}
}

static void judge_run(struct trigger_engine *engine, struct task *task, const struct run *run, bool is_proven)
{
	struct mark mark;

	for (size_t i = 0; i < engine->count; i++) {
		const struct trigger *trigger = &engine->triggers[i];

		if (trigger->kind != TRIGGER_RUN ||
		    !is_due(engine, i, task, run->start, run->ns, run->unfinished) ||
		    !(is_proven ||
		      is_confirmed(engine, task, run->end - (run->ns - trigger->threshold), run->end)) ||
		    !claim_firing(engine, i, task, run->end))
			continue;
		trigger_hit_describe_run(&mark, task, run);
		engine->listener.fire(engine->listener.context, i, &mark);
	}
}

static void on_run(void *context, struct task *task, const struct run *run)
{
	judge_run(context, task, run, true);
}

void trigger_stalls_sweep(struct trigger_engine *engine, struct task *task, uint64_t now)
{
	if (engine->kinds & 1U << TRIGGER_WAIT)
		sweep_timeouts(engine, task);
	if (!task->since || task->since >= now || task->state == STATE_UNKNOWN || task->state == STATE_DEAD)
		return;
	if (task->state == STATE_RUNNING) {
		if (engine->kinds & 1U << TRIGGER_RUN) {
			struct run run = run_meter_read(&engine->runs, task, now);

			judge_run(engine, task, &run, false);
		}
		return;
	}
	if (engine->kinds & KINDS_OF_SPANS && now - task->since > engine->least_threshold)
		on_span(engine, &(struct state_span){ task, task->since, now, NULL,
						      model_known_state(engine->scope.model, task), true });
	if (engine->kinds & 1U << TRIGGER_WAIT &&
	    model_known_state(engine->scope.model, task) != STATE_UNKNOWN)
		sweep_wait(engine, task, now);
}

/* Returns the least length that matters to a trigger of those kinds, or UINT64_MAX if there is none. */
static uint64_t shortest_of(const struct trigger_engine *engine, uint32_t kinds)
{
	uint64_t shortest = UINT64_MAX;

	for (size_t i = 0; i < engine->count; i++) {
		const struct trigger *trigger = &engine->triggers[i];
		uint64_t least = trigger->kind == TRIGGER_WAIT ? trigger->threshold / WORST_WAIT_DIVISOR : 0;

		if (1U << trigger->kind & kinds)
			shortest = MIN(shortest, MIN(trigger->threshold,
						     MAX(engine->worst[i], MAX(least, NOTEWORTHY_SPAN))));
	}
	return shortest;
}

void trigger_stalls_narrow(struct trigger_engine *engine)
{
	observers_set_shortest_span(&engine->scope.model->observers, engine,
				    shortest_of(engine, KINDS_OF_SPANS));
	engine->waits.options.shortest_told = shortest_of(engine, 1U << TRIGGER_WAIT);
	engine->runs.shortest = shortest_of(engine, 1U << TRIGGER_RUN);
}

void trigger_stalls_tidy(struct trigger_engine *engine)
{
	if (engine->kinds & KINDS_OF_WAITS)
		waits_collect_garbage(&engine->waits);
}

void trigger_stalls_begin(struct trigger_engine *engine)
{
	struct model *model = engine->scope.model;
	bool follows_sleeps = engine->kinds & 1U << TRIGGER_WAIT;

	SLOT_CLAIM(model, engine->fired_until);
	SLOT_CLAIM(model, engine->judged_at);
	/* A span can be explained only until the analysis of waits has taken it. */
	if (engine->kinds & KINDS_OF_SPANS)
		model_observe(model, &(struct observer){ .context = engine, .on_span = on_span });
	if (engine->kinds & KINDS_OF_WAITS)
		waits_begin(&engine->waits, &engine->scope,
			    (struct waits_options){ .live = true,
						    .long_wait = follows_sleeps ? MIN(engine->least_threshold,
										      NOTEWORTHY_SPAN)
										: engine->least_threshold,
						    .on_wait = on_wait,
						    .context = engine });
	if (engine->kinds & 1U << TRIGGER_RUN) {
		engine->runs = (struct run_meter){ .on_run = on_run, .context = engine };
		run_meter_begin(&engine->runs, model);
	}
	trigger_stalls_narrow(engine);
}

void trigger_stalls_forget(struct trigger_engine *engine, struct task *task)
{
	free(MOVE(*SLOT_OF(task, engine->fired_until)));
}

void trigger_stalls_release(struct trigger_engine *engine)
{
	struct task *task;

	MAP_FOR_EACH(&engine->scope.model->tasks.by_tid, task)
		trigger_stalls_forget(engine, task);
	waits_release(&engine->waits);
	run_meter_release(&engine->runs);
}
