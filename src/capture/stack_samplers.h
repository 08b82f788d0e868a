/* The perf events of each CPU: one that drives the sampling, and one that reports mappings and processes. */
#pragma once

#include <schedscope/common.h>

#include "symbols/address_spaces.h"

struct cpu_sampler {
	int sample_fd; /* Both descriptors are -1 while they are not open. */
	int sideband_fd;
	void *sideband;
	uint64_t time_enabled; /* This clock stands still once the CPU has been offline. */
	uint64_t last_report;  /* Any reports that were lost came after this time. */
};

/* Set the first group, and zero the rest. */
struct samplers {
	uint32_t cpus;
	uint32_t frequency;
	int program_fd; /* -1 for no sampling. */
	int python_fd;	/* The map of the processes that run CPython. */
	int epoll_fd;	/* Watches the sidebands. */
	uint64_t clock_offset;
	bool (*matches_filter)(const void *context, int32_t local_tid);
	const void *context;

	struct cpu_sampler *items;
};

int samplers_open(struct samplers *samplers, struct schedscope_error *err);

/* Opens the events again on CPUs that have come online. */
void samplers_revive(struct samplers *samplers, struct address_spaces *spaces, uint64_t now);

/* Passes the mappings, forks, execs and exits that have been reported to `spaces`. */
void samplers_read_changes(void *samplers, struct address_spaces *spaces);

void samplers_close(struct samplers *samplers);
