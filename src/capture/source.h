/* The kernel as a source of events for a model. */
#pragma once

#include "capture/apps.h"
#include "capture/cmdlines.h"
#include "capture/lost_frees.h"
#include "capture/poller.h"
#include "capture/stack_worker.h"
#include "capture/streams.h"
#include "capture/task_records.h"
#include "capture/tracepoint_streams.h"
#include "model/model.h"

/* A zeroed struct can be closed. It must not move once open. */
struct source {
	struct programs programs;
	struct model *model;
	struct sorter sorter;
	struct streams streams;
	struct task_decoder tasks;
	struct lost_frees lost_frees;
	struct cmdlines cmdlines;
	struct event_set events;
	struct tracepoint_streams tracepoints;
	struct symbols kernel_symbols;
	struct stack_worker *stack_worker; /* NULL without stacks. */
	struct apps apps;
	struct poller poller;
	struct warnings warnings;
	bool output_is_behind; /* Tracepoints are then dropped, so that the scheduler's events need not be. */
	bool started;
	bool read_cmdlines;
	uint64_t shortest_offcpu;
	uint64_t clock_offset;
	uint64_t watermark; /* The model has seen every event up to this time. */
	uint64_t pause_at;  /* If it is above the watermark, one drain ends exactly there. */
	uint64_t last_gc;
	uint64_t last_forgetting;
	uint64_t missed_runs;
	uint64_t losses_swept; /* How many there had been at the last search for lost frees. */
	uint64_t probed_at;    /* When every CPU had last been asked what it runs. */
};

int source_open(struct source *source, struct model *model, const struct schedscope_capture_options *options,
		struct schedscope_error *err);

/* Attaches, and brings the model up to date with every task and CPU as of source->watermark. */
int source_start(struct source *source, struct schedscope_error *err);

/* Returns the time on the events' clock. */
uint64_t source_now(const struct source *source);

/* Feeds the model what has arrived, but nothing after `limit`. */
int source_drain(struct source *source, uint64_t limit, struct schedscope_error *err);

/* Feeds the model every event up to `time`, which must not lie in the future, and detaches. */
int source_stop(struct source *source, uint64_t time, struct schedscope_error *err);

void source_close(struct source *source);
