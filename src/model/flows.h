/* Links causes to their effects. Each function hears what a model's recorder hears, and gives one step. */
#pragma once

#include "model/model.h"

enum {
	/* Work items, block requests and signals that wait for their effect. The oldest gives way. */
	FLOWS_PENDING_LIMIT = 1 << 14
};

struct flow_step {
	uint64_t id; /* 0 if the event is no step. */
	const char *name;
	struct task *thread; /* NULL if it was an interrupt, or a thread that we do not know. */
	bool ends;
};

struct pending_flow;

/* Start with only last_id set, at random, so that ids from different traces do not meet. */
struct flows {
	uint64_t last_id;
	uint64_t blind_until; /* Tracepoints were lost until then. */
	struct pending_flow *pending;
	uint64_t begun;
	struct map by_key;
	struct ledger *ledger; /* Can be NULL. */
	bool out_of_memory;
};

struct flow_step flows_on_switch(const struct event *event, struct task *next);
struct flow_step flows_on_waking(struct flows *flows, const struct model *model, const struct event *event,
				 struct task *task);
struct flow_step flows_on_other(struct flows *flows, const struct model *model, const struct event *event,
				struct task *task);

void flows_release(struct flows *flows);
