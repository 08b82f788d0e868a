/* Sums the segments of a critical path by name, by cause and by thread. */
#pragma once

#include "analysis/path_tracker.h"

/* One thread's time on the path, under one name. */
struct path_member {
	struct path_thread who;
	uint64_t first; /* When it was first on the path. */
	uint64_t ns;
	double others_ns; /* How long others of the subject's family ran or waited for a CPU meanwhile. */
};

/* The time of all threads of one name. The whole could be shorter by at most that much without them. */
struct path_part {
	struct comm comm;
	uint64_t ns;
	uint32_t threads;
	bool has_several_processes;
	struct path_member longest;
};

struct path_total {
	struct comm comm;
	uint32_t cause;
	uint64_t ns;
	/* The account that had most of it, which says what was waited on. It is among those of the engine. */
	uint32_t account;
	uint64_t account_ns;
};

/* A zeroed struct is empty. */
struct path_sums {
	uint64_t ns;
	/* These are set at the end. Both lists have the largest first. */
	struct path_part *parts;
	size_t part_count;
	struct path_total *totals;
	size_t total_count;
	struct path_member
		alone;	       /* The longest of those beside which nothing else of the family was active. */
	bool counts_are_rough; /* With very many threads, one can have been counted twice. */

	struct map parts_by_name;
	struct map totals_by_cause;
	struct map members;
	struct map details; /* From a total and an account to their time. */
};

/* Adds the part [from, to) of a step. */
void path_sums_add(struct path_sums *sums, struct path_tracker *tracker, const struct path_step *step,
		   uint64_t from, uint64_t to);

void path_sums_finish(struct path_sums *sums, struct model *model);
void path_sums_release(struct path_sums *sums);
