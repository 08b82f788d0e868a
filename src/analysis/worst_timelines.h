/*
 * The timelines of the worst waits. The analysis keeps only the latest spans, and which waits are findings
 * shows only at the end. So the likely ones are copied now and then, before their spans are overwritten.
 */
#pragma once

#include "analysis/wait_timeline.h"

struct worst_timelines {
	struct waits *waits;
	struct map by_account;
	struct thread_index last_index;
	/* These say how far things had got at the latest sweep. */
	uint64_t swept_time;
	uint64_t swept_spans;
	uint64_t swept_slices[TRACE_MAX_CPUS];
};

/* Makes a zeroed struct an observer of the analysis's model. */
void worst_timelines_begin(struct worst_timelines *timelines, struct waits *waits);

/* Call it once the model has finished, and before the analysis does. */
void worst_timelines_stop(struct worst_timelines *timelines);

/* Takes an account of the finished analysis. Returns NULL if its worst wait is no longer kept. */
const struct wait_timeline *worst_timelines_get(struct worst_timelines *timelines, uint32_t account);

void worst_timelines_release(struct worst_timelines *timelines);
