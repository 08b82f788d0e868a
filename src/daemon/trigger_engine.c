#include "daemon/trigger_engine.h"

#include "base/clock.h"
#include "base/error.h"
#include "daemon/trigger_hit.h"
#include "event/tracepoint.h"

/* Shorter spans cost nothing, and are not counted among the worst so far. */
#define NOTEWORTHY_SPAN NS_PER_MS
/* Keeps sweeps to about a thousandth of a CPU. */
#define SWEEP_PAUSE_PER_TASK (20 * NS_PER_US)

enum {
	TURNS_KEPT = 1 << 16
};

struct watched {
	struct route route;
	uint64_t fired_since; /* The start of the span that `fired` is about. */
	uint32_t fired;	      /* A bit for each trigger. */
};

/* The tracepoints that the scheduler's handlers record. */
static const struct {
	enum event_kind kind;
	const char *group;
	const char *name;
} task_events[] = {
	{ EVENT_MIGRATE, "sched", "sched_migrate_task" }, { EVENT_EXEC, "sched", "sched_process_exec" },
	{ EVENT_EXIT, "sched", "sched_process_exit" },	  { EVENT_FREE, "sched", "sched_process_free" },
	{ EVENT_NEW_TASK, "task", "task_newtask" },	  { EVENT_RENAME, "task", "task_rename" },
};

static struct watched *watched_of(struct watch *watch, struct task *task)
{
	if (!task->analysis && !(task->analysis = calloc(1, sizeof(struct watched))))
		watch->scope.out_of_memory = true;
	return task->analysis;
}

static uint64_t measure(const struct trigger *trigger, const struct span *span)
{
	static const enum task_state states[TRIGGER_KIND_COUNT] = {
		[TRIGGER_LATENCY] = STATE_RUNNABLE,
		[TRIGGER_THROTTLED] = STATE_RUNNABLE,
		[TRIGGER_BLOCKED] = STATE_BLOCKED,
		[TRIGGER_SLEEP] = STATE_SLEEPING,
	};
	const struct watched *watched = span->task->analysis;

	if (span->state == STATE_UNKNOWN || span->state != states[trigger->kind])
		return 0;
	if (trigger->kind != TRIGGER_THROTTLED)
		return span->end - span->start;
	return watched && watched->route.wait_start == span->start
		       ? watched->route.throttled_end - watched->route.throttled_start
		       : 0;
}

/* A thread can seem to wait because its turn went unseen. A fresh look at its CPU would show that gap. */
static bool is_confirmed(struct watch *watch, const struct span *span, uint64_t threshold)
{
	uint64_t *probed_at = &watch->probed_at[span->task->cpu % TRACE_MAX_CPUS];

	if (!span->unfinished || span->state != STATE_RUNNABLE)
		return true;
	if (*probed_at <= span->start + threshold)
		*probed_at = watch->listener.probe(watch->listener.context, span->task->cpu);
	return *probed_at <= span->end;
}

static void fire_on_span(struct watch *watch, size_t index, const struct span *span)
{
	struct watched *watched = watched_of(watch, span->task);
	struct mark mark;

	if (!watched)
		return;
	if (watched->fired_since != span->start)
		watched->fired = 0;
	if (watched->fired & 1U << index || !is_confirmed(watch, span, watch->triggers[index].threshold))
		return;
	watched->fired_since = span->start;
	watched->fired |= 1U << index;
	if (!watch->listener.admit(watch->listener.context, index, span->end))
		return;
	if (span->state == STATE_RUNNABLE)
		firing_describe_wait(&mark, &watch->blamer, span, &watched->route);
	else
		firing_describe_sleep(&mark, watch->scope.model, span);
	watch->listener.fire(watch->listener.context, index, &mark);
}

static void on_span(void *context, const struct span *span)
{
	struct watch *watch = context;

	if (span->task->kind != TASK_THREAD)
		return;
	for (size_t i = 0; i < watch->count; i++) {
		const struct trigger *trigger = &watch->triggers[i];
		uint64_t ns = measure(trigger, span);

		if (ns <= MIN(trigger->threshold, watch->worst[i]) ||
		    !trigger_matches_task(trigger, watch->scope.model, span->task))
			continue;
		if (!span->unfinished)
			watch->worst[i] = MAX(watch->worst[i], ns);
		if (ns > trigger->threshold)
			fire_on_span(watch, i, span);
	}
}

/* Returns a bit for each trigger. `key` stands for the name, which is slow to match. */
static uint32_t triggers_for(struct watch *watch, const void *key, const char *group, const char *name)
{
	uint32_t *matches = map_get(&watch->event_matches, (uintptr_t)key);

	if (matches)
		return *matches;
	if (!(matches = map_get_or_add(&watch->event_matches, (uintptr_t)key, sizeof(*matches)))) {
		watch->scope.out_of_memory = true;
		return 0;
	}
	for (size_t i = 0; i < watch->count; i++)
		*matches |= (uint32_t)trigger_matches_event(&watch->triggers[i], group, name) << i;
	return *matches;
}

static void fire_on_event(struct watch *watch, const struct event *event, const struct task *task)
{
	const struct model *model = watch->scope.model;
	const char *name = NULL;
	uint32_t matches = 0;
	struct mark mark;

	if (event->kind == EVENT_TRACEPOINT) {
		const struct tracepoint_type *type = event->tracepoint->type;

		matches = triggers_for(watch, type, type->group, name = type->name);
	}
	for (size_t i = 0; i < ARRAY_SIZE(task_events); i++)
		if (event->kind == task_events[i].kind)
			matches = triggers_for(watch, &task_events[i], task_events[i].group,
					       name = task_events[i].name);
	for (size_t i = 0; matches && i < watch->count; i++) {
		if (!(matches & 1U << i) || !trigger_matches_task(&watch->triggers[i], model, task) ||
		    !watch->listener.admit(watch->listener.context, i, model->now))
			continue;
		firing_describe_event(&mark, model, name, event, task);
		watch->listener.fire(watch->listener.context, i, &mark);
	}
}

static void check_section(struct watch *watch, const struct task *task, struct section *section, uint64_t end,
			  bool unfinished)
{
	uint64_t ns = end - section->start;
	struct mark mark;

	for (size_t i = 0; i < watch->count; i++) {
		const struct trigger *trigger = &watch->triggers[i];

		if (trigger->kind != TRIGGER_SECTION || ns <= MIN(trigger->threshold, watch->worst[i]) ||
		    !trigger_matches_name(trigger, section->name) ||
		    !trigger_matches_task(trigger, watch->scope.model, task))
			continue;
		if (!unfinished)
			watch->worst[i] = MAX(watch->worst[i], ns);
		if (ns <= trigger->threshold || section->fired & 1U << i)
			continue;
		section->fired |= 1U << i;
		if (watch->listener.admit(watch->listener.context, i, end)) {
			firing_describe_section(&mark, task, section, end, unfinished);
			watch->listener.fire(watch->listener.context, i, &mark);
		}
	}
}

static void fire_on_app_event(struct watch *watch, const struct app_event *app, struct task *task)
{
	const struct model *model = watch->scope.model;
	struct mark mark;

	if (app->kind == APP_END)
		check_section(watch, task, task->section, model->now, false);
	for (size_t i = 0; app->kind == APP_TRIGGER && i < watch->count; i++) {
		const struct trigger *trigger = &watch->triggers[i];

		if (trigger->kind != TRIGGER_APP || !trigger_matches_name(trigger, app->name) ||
		    !trigger_matches_task(trigger, model, task))
			continue;
		if (trigger->trusted_only && !app->may_trigger) {
			ledger_add(&watch->scope.model->ledger, LEFT_OUT_REFUSED_TRIGGERS, 1);
		} else if (watch->listener.admit(watch->listener.context, i, model->now)) {
			firing_describe_request(&mark, task, app->name, model->now);
			watch->listener.fire(watch->listener.context, i, &mark);
		}
	}
}

static void on_event(void *context, const struct event *event, struct task *task)
{
	struct watch *watch = context;
	struct watched *watched;

	if (watch->kinds & 1U << TRIGGER_EVENT)
		fire_on_event(watch, event, task);
	if (event->kind == EVENT_APP)
		fire_on_app_event(watch, event->app, task);
	if (watch->least_threshold == UINT64_MAX)
		return;
	blamer_note_event(&watch->blamer, event, task);
	if (event->kind == EVENT_FREE)
		free(MOVE(task->analysis));
	else if (event_affects_route(event, task) && (watched = watched_of(watch, task)))
		route_note_event(&watched->route, &watch->scope, event, task);
}

struct model_analyst watch_begin(struct watch *watch, struct model *model, const struct machine_info *machine)
{
	watch->scope = (struct scope){ .model = model, .machine = machine, .window.to = UINT64_MAX };
	watch->least_threshold = UINT64_MAX;
	blamer_init(&watch->blamer, &watch->scope, false);
	for (const struct trigger *trigger = watch->triggers; trigger < watch->triggers + watch->count;
	     trigger++) {
		watch->kinds |= 1U << trigger->kind;
		if (trigger->threshold)
			watch->least_threshold = MIN(watch->least_threshold, trigger->threshold);
	}
	if (watch->least_threshold == UINT64_MAX)
		return (struct model_analyst){ .on_event = on_event,
					       .context = watch,
					       .shortest_span = UINT64_MAX };
	return (struct model_analyst){ on_span,
				       on_event,
				       watch,
				       watch_shortest_span(watch),
				       blamer_turns_per_cpu(machine->cpus, TURNS_KEPT),
				       0 };
}

int watch_check_events(const struct watch *watch, struct schedscope_error *err)
{
	for (const struct trigger *trigger = watch->triggers; trigger < watch->triggers + watch->count;
	     trigger++) {
		bool is_heard = trigger->kind != TRIGGER_EVENT;
		const struct tracepoint_type *type;

		for (size_t i = 0; i < ARRAY_SIZE(task_events); i++)
			is_heard |= trigger_matches_event(trigger, task_events[i].group, task_events[i].name);
		MAP_FOR_EACH(&watch->scope.model->tracepoint_types, type)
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

uint64_t watch_shortest_span(const struct watch *watch)
{
	uint64_t shortest = UINT64_MAX;

	for (size_t i = 0; i < watch->count; i++)
		if (watch->triggers[i].threshold && watch->triggers[i].kind != TRIGGER_SECTION)
			shortest = MIN(shortest, MIN(watch->triggers[i].threshold,
						     MAX(watch->worst[i], NOTEWORTHY_SPAN)));
	return shortest;
}

void watch_sweep(struct watch *watch, uint64_t now)
{
	const struct model *model = watch->scope.model;
	struct task *task;

	if (now < watch->next_sweep || watch->least_threshold == UINT64_MAX)
		return;
	watch->next_sweep = now + model->tasks.count * SWEEP_PAUSE_PER_TASK;
	MAP_FOR_EACH(&model->tasks, task) {
		for (struct section *section = task->section; section; section = section->parent)
			check_section(watch, task, section, now, true);
		if (task->since && task->since + watch->least_threshold < now)
			on_span(watch, &(struct span){ task, task->since, now, NULL,
						       model_known_state(model, task), true });
	}
}

size_t watch_count_threads(const struct watch *watch, size_t trigger)
{
	const struct task *task;
	size_t count = 0;

	MAP_FOR_EACH(&watch->scope.model->tasks, task)
		count += trigger_matches_task(&watch->triggers[trigger], watch->scope.model, task);
	return count;
}

void watch_release(struct watch *watch)
{
	struct task *task;

	if (!watch->scope.model)
		return;
	MAP_FOR_EACH(&watch->scope.model->tasks, task)
		free(MOVE(task->analysis));
	blamer_release(&watch->blamer);
	map_release(&watch->event_matches, free);
}
