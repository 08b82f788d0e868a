/* What `record` and the daemon say about a recording: its warnings, its triggers, its cost and its losses. */
#pragma once

#include "daemon/flight.h"

/* Our clocks as a recording begins. */
struct record_clocks {
	uint64_t cpu;
	uint64_t wall;
};

struct record_clocks record_read_clocks(void);

/* `file` is the label of the file that holds the whole recording, or NULL if there is none. */
void record_print_closing(const struct session *session, const char *file, struct record_clocks start);

void record_print_warnings(struct session *session);
void record_print_triggers(const struct flight *flight);
void record_print_left_out(const struct ledger *ledger);

/* Returns the log through which the daemon's parts print. */
struct log record_log(void);
