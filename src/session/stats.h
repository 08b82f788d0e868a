/* What a session has recorded, and what it has left out. */
#pragma once

#include "session/session.h"

struct schedscope_capture_stats session_stats(const struct session *session);

/* Adds to the ledger what the trace leaves out. */
void session_count_left_out(const struct session *session, struct ledger *ledger);

/* One count, over all of the user's tracepoints. */
struct tracepoint_counts {
	uint64_t total;
	char largest[1024]; /* "900 of irq/softirq_entry, ..., and fewer of 2 more". */
};

struct tracepoint_counts session_lost_tracepoints(const struct session *session);
struct tracepoint_counts session_truncated_tracepoints(const struct session *session);

/* Counts those of the lost tracepoints that the kernel skipped. No larger buffer would have kept them. */
uint64_t session_skipped_tracepoints(const struct session *session);
