/* The sections of instrumented programs, summed by name. They are clipped to the window. */
#pragma once

#include "profile/histogram.h"
#include "profile/losses.h"

enum section_state {
	SECTION_RUNNING,
	SECTION_RUNNABLE,
	SECTION_SLEEPING,
	SECTION_BLOCKED,
	SECTION_STATE_COUNT
};

enum {
	SECTION_NAME_LIMIT = 10000, /* The rest are summed as "[other]". */
	SECTION_COUNTER_LIMIT = 64
};

struct section_counter {
	const char *name;
	bool is_raw; /* The values are the counter's own readings, and not differences. */
	bool is_rate;
	double sum;
	double max;
	uint64_t readings; /* How many values the sum has. */
	uint64_t multiplexed;
	uint64_t missing;
};

/* A stat is NaN if it means nothing: raw counts and rates do not add up, and raw counts have no mean. */
struct counter_stats {
	double total;
	double mean;
	double max;
};

struct counter_stats section_counter_stats(const struct section_counter *counter);

struct section_call {
	const struct section_sums *callee;
	uint64_t count;
	uint64_t ns;
	uint64_t self_ns;
};

struct section_sums {
	const char *name;
	size_t rank;
	struct histogram durations; /* Holds the sections that were seen whole. */
	uint64_t partial;	    /* Counts the others. */
	uint64_t longest_ns;	    /* Of them all. */
	uint64_t longest_start;
	int32_t longest_tid;
	/* A section inside one of its own name is not added again, here or to the states. */
	uint64_t total_ns;
	uint64_t self_ns;
	uint64_t state_ns[SECTION_STATE_COUNT];
	struct section_counter *counters;
	size_t counter_count;
	size_t counter_capacity;
	struct map calls; /* By callee. */
};

static inline uint64_t section_count(const struct section_sums *sums)
{
	return sums->durations.count + sums->partial;
}

struct sections {
	struct scope *scope;
	struct losses losses;
	struct string_pool names;
	struct string_pool counter_names;
	struct section_sums **sums; /* By the id of their name, until they are sorted. */
	size_t count;
	size_t capacity;
	struct map threads; /* By tid: the window's time so far in each state. */
};

/* Makes the task's sections that began before `from` partial ones that begin there, as a cut does. */
void sections_clip_open(struct task *task, uint64_t from);

/* Makes a zeroed struct an observer of the scope's model. */
void sections_begin(struct sections *sections, struct scope *scope);

/* Puts the largest key first, and sets each one's rank, from 1. No section can be added afterwards. */
void sections_sort(struct sections *sections, uint64_t (*key)(const struct section_sums *sums, size_t which),
		   size_t which);

/* Returns the error for a trace that has no sections. */
int sections_missing(const char *path, struct schedscope_error *err);

void sections_release(struct sections *sections);
