/* The result of `report path`: what the end of a command, a thread or a section waited for. */
#pragma once

#include "analysis/path_tracker.h"
#include "analysis/report.h"

enum path_subject {
	PATH_OF_COMMAND,
	PATH_OF_THREAD,
	PATH_OF_SECTION
};

struct path_segment {
	uint64_t start;
	uint64_t ns;
	struct path_thread who;
	uint8_t cause;
	bool is_mixed; /* It stands for several short segments, and is named after the main one. */
};

/* One thread's time on the path, under one name. */
struct path_member {
	struct path_thread who;
	uint64_t first; /* When it was first on the path. */
	uint64_t ns;
};

/* The time of all threads of one name. The whole could be shorter by at most that much without them. */
struct path_part {
	struct comm comm;
	uint64_t ns;
	uint64_t causes[CAUSE_COUNT];
	uint32_t threads;
	struct path_member longest;
	double busy_ns; /* The CPU time that the subject and its descendants had meanwhile. */
};

struct path_total {
	struct comm comm;
	uint32_t cause;
	uint64_t ns;
	/* The account that had most of it, which says what was waited on. It is among those of the engine. */
	uint32_t account;
	uint64_t account_ns;
};

/* Both lists have the largest first. A zeroed struct is empty. */
struct path_sums {
	uint64_t ns;
	struct path_part *parts;
	size_t part_count;
	struct path_total *totals;
	size_t total_count;
	bool has_more_threads; /* The counts of threads are lower bounds. */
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
};

/* It needs no options. With none of the scope's lists and no section, it follows the recorded command. */
extern const struct analysis path_analysis;
