/* The daemon's periodic chores: warnings, pruning, trimming its heap, and telling systemd that it lives. */
#pragma once

#include "daemon/archive.h"

/* Set the first group, and zero the rest. Times count from the start of the recording. */
struct housekeeping {
	struct session *session;
	struct archive *archive;
	struct log log;
	uint64_t keep_age; /* It is 0 if files of any age are kept. */

	struct ledger warned_of;
	bool warned_of_filter;
	uint64_t next_loss_warning;
	uint64_t next_tidying;
	uint64_t next_trim;
	uint64_t next_watchdog;
};

/* Does the chores that are due. Call it after each drain. */
void housekeeping_run(struct housekeeping *chores);
