/* Feeds the metrics from the analysis of waits: what delayed each cgroup, and whose doing that was. */
#pragma once

#include "analysis/intervals.h"
#include "daemon/cgroup_stats.h"
#include "daemon/facts_budget.h"

/* A zeroed struct can be released. It must not move once it has begun. */
struct delay_meter {
	struct cgroup_stats *cgroups;
	struct facts_budget *facts; /* Can be NULL. */
	struct intervals intervals;
	struct interval interval;
	uint64_t due;
	uint32_t evictions_left; /* Of this interval. */
};

/* Takes a struct with the first two members set. It then observes their model, which has had no event. */
void delay_meter_begin(struct delay_meter *meter, uint32_t features);

/* Call it after each drain, with the watermark. The first call begins the first interval. */
void delay_meter_advance(struct delay_meter *meter, uint64_t now);

void delay_meter_release(struct delay_meter *meter);
