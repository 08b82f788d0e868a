/* Writes the snapshots of `record --window` to numbered files, on a thread of its own. */
#pragma once

#include "base/output_file.h"
#include "base/worker.h"
#include "daemon/flight.h"

struct saved_trace {
	struct job job;
	const struct saver *saver;
	struct window_range range;
	struct mark mark; /* It is zeroed if no trigger fired. */
	char path[PATH_MAX];
	bool is_regular;
	int rc;
	struct schedscope_error err;
};

/* Set the first group, and zero the rest. It can then be stopped, whether or not it has started. */
struct saver {
	const char *path;      /* The second trace of "a.pftrace" is "a-2.pftrace". */
	bool is_stream;	       /* The path can take only one trace. */
	int32_t trigger_limit; /* How many traces the triggers may ask for. */
	struct ledger *ledger;
	int (*open)(struct output_file *output, const char *path, struct schedscope_error *err);
	void (*on_saved)(const struct saved_trace *trace); /* Hears of failures too. */

	struct worker worker;
	int32_t taken;	   /* Counts every trace. */
	int32_t triggered; /* Counts those that a trigger asked for. */
	bool failed;
};

int saver_start(struct saver *saver, struct schedscope_error *err);

/* This is a flight_listener's on_snapshot, with the saver as its context. */
void saver_take_snapshot(void *context, struct window_range *range, const struct snapshot_cause *cause);

/* Returns whether a trigger's snapshot would still be saved. */
bool saver_wants_more(const struct saver *saver);

/* Calls on_saved for each trace that is done. */
void saver_collect(struct saver *saver);

/* Waits for the traces that are on their way, and collects them. */
void saver_stop(struct saver *saver);
