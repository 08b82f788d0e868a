/* What instrumented programs say, as track events. */
#pragma once

#include "perfetto/tracks.h"

/* The flows that have begun and not ended. A zeroed struct has none. */
struct app_flows {
	struct map chains; /* From a program's id to ours, which is never used again. */
	uint64_t last_chain;
	struct ledger *ledger; /* Counts those that are forgotten. */
};

size_t app_event_size_bound(const struct app_event *app);

/* `task` is NULL only for a loss. */
void app_event_write(struct tracks *tracks, struct app_flows *flows, const struct packet_stream *out,
		     uint64_t time, const struct app_event *app, struct task *task);

/* Writes the task's open sections into a preamble. */
void app_write_open_sections(const struct tracks *tracks, const struct packet_stream *out, uint64_t time,
			     const struct task *task);
