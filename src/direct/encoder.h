/* Writes the ordinary records of a group of CPUs as packets, and hands the rest to the model's sorter. */
#pragma once

#include "capture/streams.h"
#include "direct/seen.h"
#include "perfetto/bundle.h"
#include "perfetto/sink.h"

enum {
	RECENT_THREADS = 2048
};

/* The time of an event that the model will write for the CPU. */
struct stop {
	uint64_t time;
	bool casts_doubt; /* The model may then find that the CPU runs something else. */
};

/* One CPU's part in a step. */
struct cpu_step {
	/* The encoder is given these. */
	size_t records;
	uint64_t next_time; /* As writer_next_time(). */
	struct stop *stops; /* In the order of time. */
	size_t stop_count;
	size_t stop_capacity;

	/* It leaves these. */
	uint64_t switches;
	uint64_t other_rows;
	struct event catch_up; /* The model needs it at the end of the step. Its time is 0 if no row was
				  written. */
};

/* It only reads the model, so the encoders of all groups can run at once. */
struct encoder {
	const struct model *model;
	struct streams *streams;
	struct sink *sink;
	struct seen_table seen;
	struct seen_thread idle;
	struct seen_thread *recent[RECENT_THREADS]; /* A cache of `seen`, by tid. No entry is NULL. */
	uint64_t base;				    /* Stamps count from this time. */
	struct bundle bundle;
	uint32_t bundles_opened;
	struct packet_stream *out;
	struct packet_stream own_stream;
	struct sink_job **jobs; /* The result, for the sink. */
	size_t job_count;
	size_t job_capacity;
	bool out_of_memory;
} __attribute__((aligned(64)));

/*
 * With `shared`, the last packets of each step stay in that stream, and make no job. Returns false when out
 * of memory. A zeroed struct can be released.
 */
bool encoder_init(struct encoder *encoder, const struct model *model, struct streams *streams,
		  struct sink *sink, struct packet_stream *shared);

/* Forgets every thread. Stamps then count from `base`. */
void encoder_restart(struct encoder *encoder, uint64_t base);

/* Takes the step's records of the CPUs from `first` up to `end`. `steps` is indexed by CPU. */
void encoder_run(struct encoder *encoder, struct cpu_step *steps, uint32_t first, uint32_t end);

void encoder_release(struct encoder *encoder);
