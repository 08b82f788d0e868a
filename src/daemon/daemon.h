/* Joins the flight recorder to its files, its socket and its HTTP server. */
#pragma once

#include "daemon/flight.h"
#include "daemon/log.h"
#include "daemon/store.h"

/* Zero and NULL mean "off". */
struct daemon_options {
	struct schedscope_capture_options capture;
	struct flight_options flight;
	struct store_options store;
	bool needs_store; /* From the start, and not only on a signal. */
	const char *socket;
	gid_t socket_group; /* Or -1. */
	uint64_t rotate_period;
	uint64_t rotate_size;
	uint64_t profile_period;
	const char *listen;
	const char *token;
	uint32_t cgroup_limit;
	struct log log;
	void (*raise_priority)(
		void); /* Raises the calling thread's priority, which the threads that it starts inherit. */
};

/* Adds what follows from the options that the user gave. Call it once, before daemon_start(). */
void daemon_options_complete(struct daemon_options *options);

struct daemon;

/* Returns once it records. `options` must outlive it. */
int daemon_start(const struct daemon_options *options, struct daemon **out, struct schedscope_error *err);

const struct flight *daemon_flight(const struct daemon *daemon);

/* Waits for work or a signal, and does it. Returns 0, 1 once the capture's duration is over, or an error. */
int daemon_step(struct daemon *daemon, struct schedscope_error *err);

/* Has the window written to the directory. */
void daemon_request_snapshot(struct daemon *daemon);

/* Finishes every file. */
int daemon_stop(struct daemon *daemon, struct schedscope_error *err);

/* Accepts NULL. */
void daemon_free(struct daemon *daemon);
