/* Performance counters by name, and opening them. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include <schedscope/instrument.h>

struct counter {
	char name[sizeof(((struct schedscope_value *)0)->name)];
	uint32_t type;
	uint64_t config;
	enum schedscope_mode mode;
	bool is_missing; /* The counter did not open when it was registered. */
};

int catalog_find(const char *name, struct counter *counter, struct schedscope_error *err);

/* The counter gets the name that catalog_find() would take for it. */
struct counter catalog_by_id(uint32_t type, uint64_t config);

/* Gives the named counters in turn. Returns false past the last. */
bool catalog_at(size_t index, struct counter *counter);

/* Counts for one thread, 0 being the caller. Returns a descriptor, or -1. Safe in a signal handler. */
int counter_open(const struct counter *counter, pid_t tid, int group_fd);
