/* The daemon's state at one moment, and its forms for people, programs and Prometheus. */
#pragma once

#include "daemon/archive.h"
#include "daemon/cgroup_stats.h"
#include "daemon/flight.h"

struct status {
	const struct flight_options *options;
	const char *directory;
	struct schedscope_capture_stats capture;
	struct ledger left_out;
	uint64_t held_ns;
	uint64_t held_bytes;
	uint64_t switches_per_second; /* These are of the last few seconds. */
	uint64_t events_per_second;
	uint64_t bytes_per_second;
	struct archive_counts archive;
	uint64_t snapshots_sent;
	struct trigger_tally triggers[TRIGGER_LIMIT];
	uint64_t worst[TRIGGER_LIMIT];
};

/* What the calling process has used. */
struct usage {
	uint64_t cpu_ns;
	uint64_t resident_bytes;
};

struct usage usage_read(void);

void status_write_text(const struct status *status, FILE *out);
void status_write_json(const struct status *status, FILE *out);
void status_write_metrics(const struct status *status, const struct cgroup_series *cgroups, size_t count,
			  FILE *out);
