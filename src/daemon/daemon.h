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
	bool needs_store; /* The directory must be usable from the start, and not only on a signal. */
	const char *socket;
	gid_t socket_group; /* It is -1 for none. */
	uint64_t rotate_period;
	uint64_t rotate_size;
	uint64_t profile_period;
	const char *listen;
	const char *token;
	const char *host; /* Takes the place of the host's own name. */
	uint32_t cgroup_limit;
	struct log log;
	/* Raises the calling thread's priority, which the threads that it starts inherit. */
	void (*raise_priority)(void);
};

/* Adds what follows from the options that the user gave. Call it once, before daemon_start(). */
void daemon_options_complete(struct daemon_options *options);

/* Returns -EINVAL for wrong options, and -EPERM if they are right as far as can be told without root. */
int daemon_check(const struct daemon_options *options, struct schedscope_error *err);

struct daemon;

/* Returns once the daemon is recording. `options` must outlive it. */
int daemon_start(const struct daemon_options *options, struct daemon **out, struct schedscope_error *err);

/* The caller runs this flight recorder's session, and that does all of the daemon's work. */
struct flight *daemon_flight(struct daemon *daemon);

/* Ends the recording, and finishes every file. */
int daemon_stop(struct daemon *daemon, struct schedscope_error *err);

/* Accepts NULL. */
void daemon_free(struct daemon *daemon);
