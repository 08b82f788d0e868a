/* Turns the records of the user's tracepoints, from ring blocks and from the stages, into events. */
#pragma once

#include "capture/tracepoint_set.h"
#include "event/sorter.h"
#include "model/model.h"

struct tracepoint_stream {
	uint64_t taken; /* The position after the last record taken, like a stage's head. */
	uint64_t last_time;
	uint64_t complete_until;
	uint64_t marked_head;
	bool marked_busy;
};

struct tracepoint_streams {
	const struct tracepoint_stage *stages;
	const __u64 *ring_losses; /* Counts the losses of each tracepoint. */
	struct tracepoint_stream *streams;
	size_t count; /* Counts the stages, each of which has a stream. */
	struct tracepoint_set *set;
	struct symbolizer symbolizer;
	struct sorter *sorter;
	struct model *model;
	size_t first_lane;
	uint64_t horizon;
	bool shedding; /* While this is set, records are counted as lost and not decoded. */
};

/* One round of draining calls these in order, as for struct streams. The ring's records go to the second. */
void tracepoint_streams_mark(struct tracepoint_streams *streams, uint64_t horizon);
void tracepoint_streams_take_block(void *streams, const void *block, size_t size);
void tracepoint_streams_take_stages(struct tracepoint_streams *streams);

uint64_t tracepoint_streams_watermark(const struct tracepoint_streams *streams);

/* Adds an event for each tracepoint with new losses, which happened between the two times. */
void tracepoint_streams_report_losses(struct tracepoint_streams *streams, uint64_t from, uint64_t to);
