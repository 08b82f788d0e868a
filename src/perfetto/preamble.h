/* The preamble that a run of chunks needs before it, and the trailer after it. */
#pragma once

#include "perfetto/sink.h"
#include "perfetto/tracks.h"

/* Perfetto asks that compressed packets stay under 512 KB. */
#define CHUNK_SIZE (UINT64_C(256) << 10)
#define LARGEST_PACKET_RUN (CHUNK_SIZE * 3 / 2)

/* What the trace has counted on a CPU since the writer began. */
struct cpu_counts {
	uint64_t switches;
	uint64_t other_events;
	uint64_t lost_events;
};

typedef TASK_SLOT(bool) bool_slot;

/* `counts` returns NULL for a CPU that has had no event. */
struct cut {
	const struct model *model;
	uint64_t time;
	uint64_t app_events;
	const struct tracks *tracks;
	struct packet_stream *out;
	struct sink *sink;
	const struct cpu_counts *(*counts)(const void *context, size_t cpu);
	const void *context;
	bool_slot has_namespace_ids;
	bool names_syscalls;
};

/* Sends the tasks, their sleeps and open sections, the tracepoint types in use and what each CPU runs, from
 * the model's present state. A spare preamble is one that the trace may never get. False when out of memory.
 */
bool preamble_write(const struct cut *cut, bool is_spare);

/* Sends the end of a trace. False when out of memory. */
bool trailer_write(const struct cut *cut);

/* Sends only the part of a preamble that lists the open sections. */
void preamble_write_sections(const struct cut *cut);
