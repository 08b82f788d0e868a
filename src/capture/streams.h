/* Turns each CPU's stream of records, from ring blocks and from its stage, into events. */
#pragma once

#include "capture/sleep_decoder.h"
#include "event/sorter.h"
#include "model/model.h"
#include "records.h"

/* Task records come first, since one stamped with a switch's time describes that switch's tasks. A sleep's
 * facts likewise precede its wakeup. */
enum {
	LANE_TASKS,
	LANE_SLEEPS,
	LANE_FIRST_CPU
};

struct cpu_stream {
	struct block_header taken; /* The position after the last record taken. */
	uint64_t last_time;
	uint64_t complete_until; /* Every record up to this time has been taken. */
	uint64_t tasks_complete_until;
	uint64_t dropped;
	uint64_t throttle_note;
	uint32_t lock;
	bool in_gap; /* What the CPU runs is unknown. */

	/* These hold the stage as streams_mark() saw it. */
	bool marked_busy;
	bool marked_task_handler;
	uint64_t marked_head;
};

struct streams {
	const struct stage *stages;
	struct cpu_stream *cpus;
	uint32_t count;
	struct sorter *sorter;
	struct sleep_decoder *sleeps; /* It gets the records that are not the scheduler's own. */
	uint64_t horizon;
	bool dropped_task_records;
};

/*
 * One round of draining is: streams_mark(); the event ring into streams_take_record();
 * streams_take_stages(); the task ring; streams_confirm_tasks(). Skip the step after a ring that could
 * not be drained whole. `horizon` must lie far enough in the past for all its stores to be visible.
 */
void streams_mark(struct streams *streams, uint64_t horizon);
void streams_take_record(void *streams, const void *record, size_t size);
void streams_take_stages(struct streams *streams);
void streams_confirm_tasks(struct streams *streams);

/* Returns the time up to which the scheduler's records have all reached the sorter. */
uint64_t streams_sched_watermark(const struct streams *streams);

/* Returns the time up to which the task records have too. */
uint64_t streams_watermark(const struct streams *streams);

/* Reports events that were lost without breaking the chain of switches. */
void streams_add_loss(struct streams *streams, uint32_t cpu, uint64_t time, uint64_t events);

/*
 * An unreported switch shows only at its CPU's next event, which a trace that ends now would lack. This
 * checks each CPU's task against the events that the sorter still holds.
 */
void streams_check_last_slices(const struct streams *streams, struct model *model);
