/* Listens to a model for what the triggers describe, and explains it as a report would. */
#pragma once

#include "daemon/trigger.h"
#include "analysis/blame.h"

struct watch_listener {
	/* Hears that a trigger holds at that time, and returns whether it is to fire. */
	bool (*admit)(void *context, size_t trigger, uint64_t time);
	void (*fire)(void *context, size_t trigger, const struct mark *mark);
	/* Has the kernel check what a CPU runs. Returns a time by which the model will have heard. */
	uint64_t (*probe)(void *context, uint16_t cpu);
	void *context;
};

struct watch {
	const struct trigger *triggers;
	size_t count;
	struct watch_listener listener;
	struct scope scope;
	struct blamer blamer;
	uint32_t kinds; /* A bit for each trigger_kind in use. */
	uint64_t least_threshold;
	uint64_t worst[TRIGGER_LIMIT];
	struct map event_matches; /* By tracepoint type. */
	uint64_t next_sweep;
	uint64_t probed_at[TRACE_MAX_CPUS];
};

/* Takes a zeroed struct with the first three members set. Returns the analyst that the model needs. */
struct model_analyst watch_begin(struct watch *watch, struct model *model,
				 const struct machine_info *machine);

/* Fails if a trigger waits for a tracepoint that the model will never hear of. */
int watch_check_events(const struct watch *watch, struct schedscope_error *err);

/* A shorter span can neither fire a trigger nor be its worst so far. */
uint64_t watch_shortest_span(const struct watch *watch);

/* Looks for what is still going on at `now`, up to which the model has heard everything. */
void watch_sweep(struct watch *watch, uint64_t now);

size_t watch_count_threads(const struct watch *watch, size_t trigger);

void watch_release(struct watch *watch);
