/* Listens to a model for what the triggers describe, and explains it as a report would. */
#pragma once

#include "analysis/waits.h"
#include "daemon/facts_budget.h"
#include "daemon/run_meter.h"
#include "daemon/trigger.h"

struct trigger_engine_listener {
	/* Hears that a trigger holds at that time, and returns whether it is to fire. */
	bool (*admit)(void *context, size_t trigger, uint64_t time);
	void (*fire)(void *context, size_t trigger, const struct mark *mark);
	/* Has the kernel check what a CPU runs. Returns a time by which the model will have heard. */
	uint64_t (*probe)(void *context, uint16_t cpu);
	/* Has the kernel give the model the facts of a thread that sleeps, or of all for 0. */
	void (*take_sleepers)(void *context, int32_t tid);
	void *context;
};

struct trigger_engine {
	const struct trigger *triggers;
	size_t count;
	struct trigger_engine_listener listener;
	struct scope scope;
	struct waits waits; /* It is begun only if a trigger measures waits or sleeps. */
	struct run_meter runs;
	struct facts_budget facts;
	TASK_SLOT(uint64_t *) fired_until; /* For each trigger, the time of its last firing for the thread. */
	TASK_SLOT(uint64_t) judged_at;	   /* When a sweep last had the thread's wait explained. */
	uint32_t kinds;			   /* A bit for each trigger_kind in use. */
	uint64_t least_threshold;
	uint64_t worst[TRIGGER_LIMIT];
	struct map event_matches; /* Holds a bit for each trigger that matches, by the event's type. */
	uint64_t next_sweep;
	uint64_t probed_at[TRACE_MAX_CPUS];
};

/* Takes a zeroed struct with the first three members set. It then observes the model. */
void trigger_engine_begin(struct trigger_engine *engine, struct model *model,
			  const struct machine_info *machine);

/* Fails if a trigger waits for a tracepoint that the model will never hear of. */
int trigger_engine_check_events(const struct trigger_engine *engine, struct schedscope_error *err);

/* Looks for what is still going on at `now`, up to which the model has heard everything. */
void trigger_engine_sweep(struct trigger_engine *engine, uint64_t now);

/* Returns the longest finished stall that any trigger has measured, or 0. */
uint64_t trigger_engine_worst(const struct trigger_engine *engine);

/* Counts the threads that the trigger's task terms match now. */
size_t trigger_engine_count_threads(const struct trigger_engine *engine, size_t trigger);

void trigger_engine_release(struct trigger_engine *engine);
