/* Collects each CPU's stream of records, from ring blocks and from its stage, and releases it as events. */
#pragma once

#include "capture/cpu_groups.h"
#include "capture/sched_decoder.h"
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
	struct record *queue; /* From `first` to `end`, it holds what has been taken and not released. */
	size_t first;
	size_t end;
	size_t capacity;
	struct switch_notes notes;
	uint32_t queued_notes; /* It has a bit for each kind of note that the queue may hold. */
	bool in_gap;	       /* What the CPU runs is unknown. */

	/* These hold the stage as streams_mark() saw it. */
	bool marked_busy;
	bool marked_task_handler;
	uint64_t marked_head;
} __attribute__((aligned(64)));

struct streams {
	const struct stage *stages;
	struct cpu_stream *cpus;
	uint32_t count;
	struct cpu_groups groups;
	struct sorter *sorter;
	struct sleep_decoder *sleeps; /* It gets the records that are not the scheduler's own. */
	uint64_t horizon;
	bool dropped_task_records;
};

/* Returns false when out of memory. streams_free() takes the struct even then, or if it is zeroed. */
bool streams_init(struct streams *streams, const struct stage *stages, struct cpu_groups groups,
		  struct sorter *sorter);
void streams_free(struct streams *streams);

/*
 * One round of draining is: streams_mark(); each group's ring into streams_take_record(), and then its
 * streams_take_stages(); the task ring; streams_confirm_tasks(). Skip the step after a ring that could
 * not be drained whole. `horizon` must lie far enough in the past for all its stores to be visible.
 * Different threads may take the blocks and stages of different groups.
 */
void streams_mark(struct streams *streams, uint64_t horizon);
void streams_take_record(void *streams, const void *record, size_t size);
void streams_take_stages(struct streams *streams, uint32_t group);
void streams_confirm_tasks(struct streams *streams);

/* Returns the time up to which the scheduler's records have all been taken. */
uint64_t streams_sched_watermark(const struct streams *streams);

/* Returns the time up to which the task records have too. */
uint64_t streams_watermark(const struct streams *streams);

/* Gives the sorter what disks have served up to that time. It must precede each release of those records. */
void streams_sum_served(struct streams *streams, uint64_t until);

/* Returns `until`, or an earlier time at which some CPU has more than `most` records queued. */
uint64_t streams_step_end(const struct streams *streams, uint64_t until, size_t most);

/* Gives the model the queued records and the sorter's events up to that time. */
void streams_feed(struct streams *streams, struct model *model, uint64_t until);

/* Moves all queued records to the sorter. */
void streams_release_rest(struct streams *streams);

/* These three release one CPU's records piece by piece. Different threads may call them for different CPUs.
 */
size_t stream_count_until(const struct cpu_stream *stream, uint64_t until);
void streams_decode(struct streams *streams, uint32_t cpu, const struct record *records, size_t count);
void stream_drop(struct cpu_stream *stream, size_t count);

/* Reports events that were lost without breaking the chain of switches. */
void streams_add_loss(struct streams *streams, uint32_t cpu, uint64_t time, uint64_t events);

/*
 * An unreported switch shows only at its CPU's next event, which a trace that ends now would lack. This
 * checks each CPU's task against the events that the sorter still holds, so all must have been released.
 */
void streams_check_last_slices(const struct streams *streams, struct model *model);
