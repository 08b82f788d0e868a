/* Observes a model and writes a Perfetto trace of it: one preamble, then a run of chunks. */
#pragma once

#include "event/stack.h"
#include "event/trace_format.h"
#include "model/model.h"
#include "perfetto/sink.h"

struct writer_options {
	uint64_t size_limit; /* The most bytes that the sink may write; 0 for no limit. */
	uint32_t machine_id;
	bool shares_file; /* The file also holds the traces of other machines. */
	bool flows;
	bool in_parts; /* For a sink in memory: no opening is written, and the caller cuts. */
};

/* What the trace holds so far. */
struct writer_stats {
	uint64_t start;
	uint64_t end;
	uint64_t events;
	uint64_t switches;
	uint64_t lost_events;
	uint64_t lost_switches;
	uint64_t missed_switches;
	uint64_t stacks[ENDING_COUNT];
	uint64_t lost_stacks;
	uint64_t app_events;
	uint64_t lost_app_events;
	bool full; /* The trace ended at the size limit. */
};

struct writer;

/* Writes nothing before writer_begin(). Returns NULL when out of memory. */
struct writer *writer_new(struct model *model, struct sink *sink, struct writer_options options);

/* Writes the preamble from the model's present state, which must be the state at `time`. */
void writer_begin(struct writer *writer, const struct machine_info *machine, uint64_t time);

/* The model has seen every event up to `time`. Sends the chunk on if it has been open long enough. */
void writer_advance(struct writer *writer, uint64_t time);

/* Like writer_advance(), but sends the chunk on now, and waits until the sink has written it. */
void writer_flush(struct writer *writer, uint64_t time);

/* Returns when the CPU's next event can be at the earliest, or UINT64_MAX if it still needs a first switch.
 */
uint64_t writer_next_time(const struct writer *writer, size_t cpu);

/* Returns the stream of the open chunk, to which whole packets may be added between events. */
struct packet_stream *writer_packets(struct writer *writer);

/* Counts events that have bypassed the model. */
void writer_count_bypassed(struct writer *writer, size_t cpu, uint64_t switches, uint64_t others);

/* Ends the chunk, once the sink has all that bypassed the model up to `time`. */
void writer_end_step(struct writer *writer, uint64_t time);

enum cut_kind {
	CUT_PLAIN,
	CUT_WITH_SECTIONS,
	CUT_WITH_PREAMBLE
};

/* For a writer in parts: ends the chunk at the time last advanced to, and sends a trailer and what `kind`
 * adds. */
void writer_cut(struct writer *writer, enum cut_kind kind);

/* The model's observers may call this. */
void writer_mark(struct writer *writer, const struct mark *mark);

/* Ends the trace, and waits until the sink has written it. */
void writer_finish(struct writer *writer, uint64_t time);

/* Returns the first error of the writer or its sink, or 0. */
int writer_status(const struct writer *writer, struct schedscope_error *err);

struct writer_stats writer_stats(const struct writer *writer);

/* Accepts NULL. The model must get no more events. */
void writer_free(struct writer *writer);
