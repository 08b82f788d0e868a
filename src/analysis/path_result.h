/* The result of `report path`: what the end of a command, a thread or a section waited for. */
#pragma once

#include "analysis/path_sums.h"
#include "analysis/report.h"

enum path_subject {
	PATH_OF_COMMAND,
	PATH_OF_THREAD,
	PATH_OF_SECTION
};

struct path_segment {
	uint64_t start;
	uint64_t ns;
	uint64_t named_ns; /* The part that this thread and cause had, or at least had if it is mixed. */
	struct path_thread who;
	uint8_t cause;
	bool is_mixed; /* It stands for several short segments, and is named after the longest. */
};

struct path_result {
	struct path_tracker tracker;
	enum path_subject subject;
	struct path_thread who; /* The thread in which the path ends. Its tid is 0 if there is no path. */
	uint64_t candidates;	/* How many threads or sections matched. */
	uint64_t start;
	uint64_t duration;
	bool is_unfinished; /* The trace or the window ended before the subject did. */
	bool began_earlier; /* The subject began before the trace or the window. */
	uint64_t busy_ns;   /* The CPU time of the subject and its descendants; 0 for a section. */

	struct path_segment *segments; /* In the order of time, with no holes. */
	size_t segment_count;
	size_t segment_capacity;
	struct path_sums sums;
	struct path_sums all_sections; /* The path is the longest section's. This sums the paths of all. */
	size_t parts_shown;
	size_t all_parts_shown;
};

/* With no threads and no section chosen, it follows the recorded command. -ENODATA: there is no path. */
extern const struct analysis path_analysis;
