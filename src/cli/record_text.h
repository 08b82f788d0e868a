/* The lines that close a recording: what it holds, what it cost, and what is missing from it. */
#pragma once

#include "daemon/flight.h"

/* Our clocks as a recording begins. */
struct record_clocks {
	uint64_t cpu;
	uint64_t wall;
};

struct record_clocks record_read_clocks(void);

/* `file` is the label of the one that holds the whole capture, or NULL. */
void record_print_closing(struct schedscope_capture *capture, const char *file, struct record_clocks start);

void record_print_warnings(const struct schedscope_capture *capture);
void record_print_triggers(const struct flight *flight);
void record_print_left_out(const struct ledger *ledger);

/* Returns the log through which the daemon's parts print. */
struct log record_log(void);
