/* Copies the spans that the analysis of waits has explained into a log, as steps that can be walked back. */
#pragma once

#include "analysis/path_log.h"
#include "analysis/waits.h"

enum {
	PATH_SLOTS = 1 << 14
};

enum path_load {
	LOAD_RUNNING,
	LOAD_ACTIVE, /* Running, or waiting for a CPU. */
	LOAD_COUNT
};

/* The time that a path is to explain, and the step with which it ends. */
struct path_ending {
	uint64_t start;
	uint64_t end;
	uint64_t walk_from; /* Its true end, which can be after the window. */
	uint64_t last_run;  /* When the thread last left a CPU. */
	uint32_t last_step;
	uint32_t who;
	bool began_earlier;
	bool is_unfinished;
};

/* It must not move once it has begun. */
struct path_tracker {
	struct scope *scope;
	const char *section;
	struct scope engine_scope; /* It chooses nobody, so that the engine sums nothing. */
	struct waits waits;
	struct path_log log;
	TASK_SLOT(struct path_trail *) trails;
	uint64_t spans_seen;

	struct path_ending ending; /* Of the chosen thread that ended last, or of the longest section. */
	uint64_t candidates;
	uint32_t last_call;
	const char *section_name; /* Of the longest call; can be NULL. */

	/* The time of the chosen threads and their descendants. At the end, these become running sums. */
	uint64_t loads[LOAD_COUNT][PATH_SLOTS];
	uint64_t slot_ns;
};

/* `section` is a glob, and can be NULL. */
void path_tracker_begin(struct path_tracker *tracker, struct scope *scope, const char *section);

/* Ends the threads and the sections that are left, once the model has finished. */
void path_tracker_finish(struct path_tracker *tracker);

/* Returns about how much time of that kind lay in [from, to). The tracker must have finished. */
double path_tracker_load(const struct path_tracker *tracker, enum path_load load, uint64_t from, uint64_t to);

/* Accepts a zeroed struct. */
void path_tracker_release(struct path_tracker *tracker);
