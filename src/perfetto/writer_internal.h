/* What the parts of the writer share. */
#pragma once

#include "model/flows.h"
#include "perfetto/app_events.h"
#include "perfetto/bundle.h"
#include "perfetto/preamble.h"
#include "perfetto/samples.h"
#include "perfetto/sleeps.h"
#include "perfetto/writer.h"

struct cpu_output {
	uint64_t last_time;
	struct cpu_counts counts;
	struct bundle bundle;
	size_t charged; /* The bundle's share of chunk_bound. */
	bool primed;	/* Perfetto knows what the CPU runs, so compact events make sense. */
};

struct writer {
	struct model *model;
	struct sink *sink;
	struct packet_stream out;
	struct packet_stream side; /* Collects the packets that are no part of the chunk. */
	struct packet_stream apps; /* Collects programs' events, for a writer in parts. */
	struct tracks app_tracks;  /* The tracks that `apps` has described. */
	bool in_parts;
	uint64_t last_preamble;
	uint64_t size_limit;
	bool recording;
	bool_slot has_namespace_ids; /* The trace has described the process with its inner ids. */
	struct writer_stats stats;
	uint64_t missed_before;
	struct ledger written_ledger;
	uint64_t written_aliases; /* The serial number of the last. */
	struct cpu_output *cpus;
	size_t cpu_capacity;
	uint32_t bundles_opened;
	struct flows flows;
	struct app_flows app_flows;
	struct tracks tracks;
	struct map symbols;		      /* The kernel addresses that this chunk has named. */
	struct string_pool blocked_functions; /* The blocking functions that this chunk has named. */
	struct sleep_table sleeps;
	struct sample_tables samples[STACK_KIND_COUNT];
	uint64_t chunk_start;
	uint64_t chunk_bound; /* The most that the bundles can take; `out` holds the rest of the chunk. */
	uint64_t chunk_limit;
	bool has_large_part; /* One bundle is as large as a packet should be. */
};

/* chunk.c */
void chunk_begin(struct writer *writer, uint64_t time);
/* Sends the chunk on, and begins the next. */
void chunk_cut(struct writer *writer, uint64_t time);
void chunk_forget_interned(struct writer *writer);
/* Counts what the CPU's bundle has grown by. */
void chunk_charge(struct writer *writer, struct cpu_output *output);
/* Makes sure of a chunk with room for `size` more than an ordinary event. False if not recording. */
bool chunk_make_room(struct writer *writer, size_t size);
/* Returns the CPU's output with its bundle open, in a chunk that has room; NULL if not recording. */
struct cpu_output *chunk_open_output(struct writer *writer, size_t cpu);

/* observer.c */
void writer_observe(struct writer *writer, bool with_flows);
