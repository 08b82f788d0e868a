#include "daemon/trigger_engine.h"

#include "base/clock.h"
#include "base/error.h"
#include "daemon/trigger_hit.h"
#include "daemon/trigger_stalls.h"
#include "event/event_types.h"
#include "event/tracepoint.h"

/* Keeps sweeps to about a thousandth of a CPU. */
#define SWEEP_PAUSE_PER_TASK (20 * NS_PER_US)

/* Switches and wakeups are too frequent to be triggers. */
static const struct event_type *triggering_type(enum event_kind kind)
{
	const struct event_type *type = event_type_of(kind);

	return kind > EVENT_WAKING && type->group ? type : NULL;
}

/* Returns a bit for each trigger. `key` stands for the name, which is slow to match. */
static uint32_t triggers_for(struct trigger_engine *engine, const void *key, const char *group,
			     const char *name)
{
	uint32_t *matches = map_get(&engine->event_matches, (uintptr_t)key);

	if (matches)
		return *matches;
	if (!(matches = map_get_or_add(&engine->event_matches, (uintptr_t)key, sizeof(*matches)))) {
		engine->scope.model->out_of_memory = true;
		return 0;
	}
	for (size_t i = 0; i < engine->count; i++)
		*matches |= (uint32_t)trigger_matches_event(&engine->triggers[i], group, name) << i;
	return *matches;
}

static void fire_on_event(struct trigger_engine *engine, const struct event *event, const struct task *task)
{
	const struct model *model = engine->scope.model;
	const char *name = NULL;
	uint32_t matches = 0;
	struct mark mark;

	if (event->kind == EVENT_TRACEPOINT) {
		const struct tracepoint_type *type = event->tracepoint->type;

		matches = triggers_for(engine, type, type->group, name = type->name);
	}

	const struct event_type *ours = triggering_type(event->kind);

	if (ours)
		matches = triggers_for(engine, ours, ours->group, name = ours->name);
	for (size_t i = 0; matches && i < engine->count; i++) {
		if (!(matches & 1U << i) || !trigger_matches_task(&engine->triggers[i], model, task) ||
		    !engine->listener.admit(engine->listener.context, i, model->now))
			continue;
		trigger_hit_describe_event(&mark, model, name, event, task);
		engine->listener.fire(engine->listener.context, i, &mark);
	}
}

static void check_section(struct trigger_engine *engine, const struct task *task, struct section *section,
			  uint64_t end, bool unfinished)
{
	uint64_t ns = end - section->start + section->earlier_ns;
	struct mark mark;

	for (size_t i = 0; i < engine->count; i++) {
		const struct trigger *trigger = &engine->triggers[i];

		if (trigger->kind != TRIGGER_SECTION || ns <= MIN(trigger->threshold, engine->worst[i]) ||
		    !trigger_matches_name(trigger, section->name) ||
		    !trigger_matches_task(trigger, engine->scope.model, task))
			continue;
		if (!unfinished)
			engine->worst[i] = MAX(engine->worst[i], ns);
		if (ns <= trigger->threshold || section->fired & 1U << i)
			continue;
		section->fired |= 1U << i;
		if (engine->listener.admit(engine->listener.context, i, end)) {
			trigger_hit_describe_section(&mark, task, section, end, unfinished);
			engine->listener.fire(engine->listener.context, i, &mark);
		}
	}
}

static void fire_on_app_event(struct trigger_engine *engine, const struct app_event *app, struct task *task)
{
	const struct model *model = engine->scope.model;
	struct mark mark;

	if (app->kind == APP_END)
		check_section(engine, task, task->section, model->now, false);
	for (size_t i = 0; app->kind == APP_TRIGGER && i < engine->count; i++) {
		const struct trigger *trigger = &engine->triggers[i];

		if (trigger->kind != TRIGGER_APP || !trigger_matches_name(trigger, app->name) ||
		    !trigger_matches_task(trigger, model, task))
			continue;
		if (trigger->trusted_only && !app->may_trigger) {
			ledger_add(&engine->scope.model->ledger, LEFT_OUT_REFUSED_TRIGGERS, 1);
		} else if (engine->listener.admit(engine->listener.context, i, model->now)) {
			trigger_hit_describe_request(&mark, task, app->name, model->now);
			engine->listener.fire(engine->listener.context, i, &mark);
		}
	}
}

static void on_event(void *context, const struct event *event, struct task *task)
{
	struct trigger_engine *engine = context;

	if (engine->kinds & 1U << TRIGGER_EVENT)
		fire_on_event(engine, event, task);
	if (event->kind == EVENT_APP)
		fire_on_app_event(engine, event->app, task);
	if (event->kind == EVENT_FREE)
		trigger_stalls_forget(engine, task);
}

void trigger_engine_begin(struct trigger_engine *engine, struct model *model,
			  const struct machine_info *machine)
{
	engine->scope = (struct scope){ .model = model, .machine = machine, .window.to = UINT64_MAX };
	engine->least_threshold = UINT64_MAX;
	for (const struct trigger *trigger = engine->triggers; trigger < engine->triggers + engine->count;
	     trigger++) {
		engine->kinds |= 1U << trigger->kind;
		if (trigger->threshold)
			engine->least_threshold = MIN(engine->least_threshold, trigger->threshold);
	}
	engine->facts = (struct facts_budget){ .take = engine->listener.take_sleepers,
					       .context = engine->listener.context };
	facts_budget_begin(&engine->facts, model);
	trigger_stalls_begin(engine);
	model_observe(model, &(struct observer){ .context = engine, .on_event = on_event });
}

int trigger_engine_check_events(const struct trigger_engine *engine, struct schedscope_error *err)
{
	for (const struct trigger *trigger = engine->triggers; trigger < engine->triggers + engine->count;
	     trigger++) {
		bool is_heard = trigger->kind != TRIGGER_EVENT;
		const struct tracepoint_type *type;

		for (enum event_kind kind = 0; kind < EVENT_KIND_COUNT; kind++)
			if (triggering_type(kind))
				is_heard |= trigger_matches_event(trigger, event_type_of(kind)->group,
								  event_type_of(kind)->name);
		MAP_FOR_EACH(&engine->scope.model->tracepoint_types, type)
			is_heard |= trigger_matches_event(trigger, type->group, type->name);
		if (is_heard)
			continue;
		if (trigger_matches_event(trigger, "sched", "sched_switch") ||
		    trigger_matches_event(trigger, "sched", "sched_waking"))
			return error_set(
				err, -EINVAL,
				"--trigger '%.100s': switches and wakeups cannot be triggers; use 'latency>20ms' or the like",
				trigger->spec);
		return error_set(
			err, -EINVAL,
			"--trigger '%.100s': that tracepoint is not being recorded; choose it with -e",
			trigger->spec);
	}
	return 0;
}

void trigger_engine_sweep(struct trigger_engine *engine, uint64_t now)
{
	struct model *model = engine->scope.model;
	struct task *task;

	trigger_stalls_narrow(engine);
	if (now < engine->next_sweep || engine->least_threshold == UINT64_MAX)
		return;
	engine->next_sweep = now + model->tasks.by_tid.count * SWEEP_PAUSE_PER_TASK;
	MAP_FOR_EACH(&model->tasks.by_tid, task) {
		for (struct section *section = task->section; section; section = section->parent)
			check_section(engine, task, section, now, true);
		trigger_stalls_sweep(engine, task, now);
	}
	/* Taking the facts can add tasks, so it cannot be done while going through them. */
	if (facts_budget_serve(&engine->facts, now)) {
		MAP_FOR_EACH(&model->tasks.by_tid, task)
			trigger_stalls_sweep(engine, task, now);
	}
	trigger_stalls_tidy(engine);
}

uint64_t trigger_engine_worst(const struct trigger_engine *engine)
{
	uint64_t worst = 0;

	for (size_t i = 0; i < engine->count; i++)
		worst = MAX(worst, engine->worst[i]);
	return worst;
}

size_t trigger_engine_count_threads(const struct trigger_engine *engine, size_t trigger)
{
	const struct task *task;
	size_t count = 0;

	MAP_FOR_EACH(&engine->scope.model->tasks.by_tid, task)
		count += trigger_matches_task(&engine->triggers[trigger], engine->scope.model, task);
	return count;
}

void trigger_engine_release(struct trigger_engine *engine)
{
	if (!engine->scope.model)
		return;
	trigger_stalls_release(engine);
	map_release(&engine->event_matches, free);
}
