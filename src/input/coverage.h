/*
 * Where another collector's trace holds all of each CPU's events. Perfetto writes a bundle for each CPU in
 * turn, to a buffer that can overwrite or drop them. So CPUs start and end at different times, and can have
 * holes.
 */
#pragma once

#include "base/map.h"
#include "perfetto.pb-c.h"

struct translator;

/* A zeroed struct has seen nothing. */
struct coverage {
	struct map sequences; /* The sequences that hold bundles, by id. */
	struct map streams;   /* By sequence and CPU. */
	uint64_t tracing_started;
	uint64_t start;	    /* The trace's start, once that has been settled. */
	bool buffer_filled; /* A buffer that does not overwrite has turned data away. */
};

/* The times of a bundle's events; zeros if it has none. */
struct bundle_extent {
	uint64_t first;
	uint64_t last;
	bool has_switches;
};

/* Takes every packet, before it is translated. */
void coverage_note_packet(struct translator *translator, const Pb__TracePacket *packet);

/* Takes the packet of a bundle that has been translated. Adds a gap if the CPU lost events before it. */
void coverage_note_bundle(struct translator *translator, const Pb__TracePacket *packet,
			  struct bundle_extent extent);

/* Returns the time from which every CPU seen so far is complete. */
uint64_t coverage_settle_start(struct translator *translator);

/* Adds a gap for each CPU whose last bundles may be missing. */
void coverage_finish(struct translator *translator);

void coverage_release(struct coverage *coverage);
