/* Links causes to their effects. Each function takes what an observer gets, and returns one step. */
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

/* The flow that a thread's next slice ends. */
struct task_flow {
	uint64_t id; /* 0 for none. */
	bool is_fork;
};

struct flows {
	struct model *model;
	TASK_SLOT(struct task_flow) of_task;
	uint64_t last_id;
	uint64_t blind_until; /* Tracepoints were lost until then. */
	RING(struct pending_flow) pending;
	struct map by_key;
};

/* Choose last_id at random, so that ids from different traces do not meet. */
void flows_init(struct flows *flows, struct model *model, uint64_t last_id);

struct flow_step flows_on_switch(struct flows *flows, const struct event *event, struct task *next);
struct flow_step flows_on_waking(struct flows *flows, const struct event *event, struct task *task);
struct flow_step flows_on_other(struct flows *flows, const struct event *event, struct task *task);

void flows_release(struct flows *flows);
