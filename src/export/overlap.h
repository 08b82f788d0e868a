/*
 * Feeds one model from traces of one machine that may overlap in time. What only one of them holds is kept,
 * and what several hold is used once.
 */
#pragma once

#include "event/trace_format.h"
#include "model/model.h"

struct overlap_counts {
	uint64_t repeats;  /* Events that another input has too. */
	uint64_t unmerged; /* Scheduler events that gave way to those of an input with hidden tasks. */
};

/* Start with the first three set. */
struct overlap_input {
	uint32_t features;
	uint64_t start;
	int32_t recorder_pid; /* 0 if unknown. */
	bool has_ended;
	struct map sections;	     /* By tid: the sections that this input has open. */
	struct event *last_switches; /* By CPU: the last switch that was passed over. */
	size_t cpu_capacity;
};

/* Start with the first two set. */
struct overlap {
	struct model *model;
	struct overlap_counts *counts;
	struct overlap_input *scheduler; /* The input whose switches and tasks are used, or NULL. */
	struct map owners;		 /* By series: the input whose events are used. */
	size_t input_count;		 /* Counts the inputs that have begun and not ended. */
	uint64_t last_serial;
};

void overlap_begin(struct overlap *overlap, struct overlap_input *input);

/* Takes the events of all inputs in time order, and takes over what they own. */
void overlap_take(struct overlap *overlap, struct overlap_input *input, const struct event *event);

/* Likewise, and faster, for the events of an input that is open alone. */
void overlap_take_all(struct overlap *overlap, struct overlap_input *input, const struct event *const *events,
		      size_t count);

/* Ends the sections that no other input has open. */
void overlap_end(struct overlap *overlap, struct overlap_input *input, uint64_t time);

/* Returns whether the input's scheduler events are better than those of `other`, which can be NULL. */
bool overlap_is_better(const struct overlap_input *input, const struct overlap_input *other);

/* Uses that input's scheduler events after `time`. NULL opens a gap. */
void overlap_use_scheduler(struct overlap *overlap, struct overlap_input *input, uint64_t time);

void overlap_input_release(struct overlap_input *input);
void overlap_release(struct overlap *overlap);
