/* Sends snapshots, rotating traces and profiles to the store, and says how that went. */
#pragma once

#include "base/worker.h"
#include "daemon/flight.h"
#include "daemon/store.h"
#include "profile/profiles.h"

struct archive_counts {
	uint64_t files[SERIES_COUNT];
	uint64_t errors;
	bool is_failing;
	struct schedscope_error last_error;
	char last_snapshot[STORE_NAME_SIZE];
};

struct archive {
	struct log log;
	struct ledger *ledger;
	uint64_t backlog_limit;
	struct worker worker;
	struct archive_counts counts;
	uint64_t traces_begun;
	bool trace_is_broken; /* The rotating trace takes nothing more until a new one begins. */

	/* The rest belongs to the worker's thread. */
	struct store store;
	struct store_file trace;
	bool trace_has_events;
};

/* With `eagerly`, the directory must be usable now; otherwise it is opened for the first file. */
int archive_open(struct archive *archive, struct store_options options, bool eagerly,
		 struct schedscope_error *err);

/* Has the store tidied. Nothing is removed before the first call, or the first file. */
void archive_tidy(struct archive *archive);

/* These take over the range or the profile. */
void archive_add_snapshot(struct archive *archive, struct window_range *range,
			  const struct snapshot_cause *cause);
void archive_add_to_trace(struct archive *archive, struct window_range *range, bool begins, bool ends);
void archive_add_profile(struct archive *archive, struct profile_export *profile);

/* Counts and logs what has been written, or has failed, since the last call. */
void archive_collect(struct archive *archive);

/* Waits for the files that are on their way. */
void archive_close(struct archive *archive);
