/* The daemon's state at one moment. status.c describes it once, and its three forms follow from that. */
#pragma once

#include "daemon/archive.h"
#include "daemon/flight.h"

struct status {
	const struct flight_options *options;
	const char *directory;
	char host[MACHINE_TEXT_SIZE];
	const char *whole_directory; /* From the root, for a command that is typed elsewhere. */
	struct schedscope_capture_stats capture;
	struct ledger left_out;
	uint64_t held_ns;
	uint64_t held_bytes;
	uint64_t switches_per_second; /* The three rates are those of the last few seconds. */
	uint64_t events_per_second;
	uint64_t bytes_per_second;
	struct archive_counts archive;
	uint64_t snapshots_sent;
	struct trigger_tally triggers[TRIGGER_LIMIT];
	uint64_t worst[TRIGGER_LIMIT];
};

enum status_unit {
	STATUS_COUNT,
	STATUS_ID,
	STATUS_NS,
	STATUS_BYTES,
	STATUS_WALL_TIME, /* The value is in ns, and JSON has it in ms. */
	STATUS_TEXT
};

/* Metrics are listed group by group, in this order. */
enum metric_group {
	METRICS_RECORDING,
	METRICS_WINDOW,
	METRICS_PROCESS,
	METRIC_GROUP_COUNT
};

struct status_field {
	const char *key; /* It names the field in JSON and in the lines of text. */
	enum status_unit unit;
	uint64_t value;
	const char *text; /* A STATUS_TEXT has this in place of a value. It can be NULL. */
	bool is_unlisted; /* JSON leaves the field out. */
	struct metric {
		const char *name; /* It is NULL if the field is no metric. A counter's ends in _total. */
		const char *help;
		enum metric_group group;
	} metric;
};

enum {
	STATUS_FIELD_LIMIT = 48
};

/* The fields come in the order of JSON, and end with a NULL key. */
struct status_fields {
	struct status_field items[STATUS_FIELD_LIMIT + 1];
};

/* The fields point into the status. Those about the process are read by this call. */
struct status_fields status_describe(const struct status *status);
struct status_fields status_describe_trigger(const struct status *status, size_t index);
