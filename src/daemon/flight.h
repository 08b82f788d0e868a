/* The flight recorder: a capture whose last seconds stay in memory, and the triggers that save them. */
#pragma once

#include "daemon/history.h"
#include "daemon/log.h"
#include "daemon/trigger_engine.h"
#include "session/session.h"

struct flight_options {
	uint64_t window;
	uint64_t memory;
	uint64_t after;
	uint64_t cooldown;
	struct trigger triggers[TRIGGER_LIMIT];
	size_t trigger_count;
};

/* Why a snapshot was taken. */
struct snapshot_cause {
	const struct trigger *trigger; /* The rarest of the triggers that fired; NULL for a request. */
	struct mark mark;	       /* The first hit's mark; zeroed for a request. */
	uint64_t ticket;	       /* The ticket that flight_request_snapshot() was given. */
};

/* on_part can be NULL. */
struct flight_listener {
	struct log log;
	/* Takes over the range. */
	void (*on_snapshot)(void *context, struct window_range *range, const struct snapshot_cause *cause);
	void (*on_part)(void *context, struct window_part *part);
	void *context;
};

struct trigger_tally {
	uint64_t fired;
	uint64_t suppressed;
	uint64_t quiet_until;
	uint64_t last_wall_time;
	struct mark last;
};

/* A zeroed struct can be closed. It must not move once open. */
struct flight {
	const struct flight_options *options;
	struct flight_listener listener;
	struct session *session;
	struct machine_info machine;
	struct history history;
	struct trigger_engine engine;
	struct trigger_tally tallies[TRIGGER_LIMIT];
	struct snapshot *snapshots; /* The unfinished snapshots, oldest first. */
	struct snapshot *pending;   /* The snapshot that waits for an aftermath, or NULL. */
	uint64_t cuts_sent;
	uint64_t cuts_received;
	uint64_t last_cut;
	uint64_t last_preamble;
	uint64_t next_window_warning;
	bool awaits_parts;
	bool has_failed_sleepers; /* Taking their facts has failed, and the log says so. */
};

/*
 * Opens the session, with the tracepoints that the triggers need, and hooks into its steps. The caller runs
 * the session, and closes it after the flight recorder. `options` must outlive both.
 */
int flight_open(struct flight *flight, struct session *session,
		const struct schedscope_capture_options *capture, const struct flight_options *options,
		struct flight_listener listener, struct schedscope_error *err);

/* Starts the session, with its trace kept in memory. */
int flight_start(struct flight *flight, struct schedscope_error *err);

/* Cuts at the watermark, with a preamble. The listener gets the parts soon. */
void flight_cut(struct flight *flight);

/* Has the listener get a snapshot of at least the last `ns` up to this moment, as far as they are held. */
void flight_request_snapshot(struct flight *flight, uint64_t ns, uint64_t ticket);

uint64_t flight_held_ns(const struct flight *flight);

/* Ends the recording, and finishes every snapshot at once. */
int flight_stop(struct flight *flight, struct schedscope_error *err);

void flight_close(struct flight *flight);
