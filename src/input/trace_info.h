#pragma once

#include <stdbool.h>

#include "event/event.h"
#include "event/trace_format.h"

/* What an opening has found by trial. A later one that is given this starts no process, so threads may run.
 */
struct vetting {
	uint64_t tries; /* How many calls of unwrap_next() lead to the recording. */
	bool is_sound;	/* The libraries have got through it. The rest is of a trace.dat. */
	bool is_mended;
	int buffer;
	uint64_t records;
	uint64_t other_records;
};

/* What is known of a trace so far; all of it once the trace has been read to its end. */
struct trace_info {
	struct machine_info machine;
	uint32_t format_version; /* 0 unless schedscope wrote it. */
	uint64_t start;
	uint64_t end;
	bool has_switches;
	bool truncated;
	bool needs_conversion; /* The Perfetto UI may not open the file as it is, but opens an export of it.
				*/
	uint64_t counter_readings;
	uint64_t sections;
	uint32_t machines; /* How many the file holds. */
	struct vetting vetting;
};
