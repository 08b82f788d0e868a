#pragma once

#include <stdbool.h>

#include "event/event.h"
#include "event/trace_format.h"

/* What is known of a trace so far; all of it once the trace has been read to its end. */
struct trace_info {
	struct machine_info machine;
	uint32_t format_version; /* 0 unless schedscope wrote it. */
	uint64_t start;
	uint64_t end;
	bool has_switches;
	bool truncated;
	bool needs_conversion; /* The Perfetto UI may not open the file as it is, but opens an export of it. */
	uint64_t counter_readings;
	uint64_t sections;
	uint32_t machines; /* How many the file holds. */
};
