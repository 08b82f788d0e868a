/* Lays traces out on one timeline: grouped by machine, and each machine's clock shifted to line up. */
#pragma once

#include <errno.h>
#include <stdio.h>

#include "event/time_window.h"
#include "export/feedback.h"

struct plan_input {
	const char *path; /* "-" is standard input. */
	FILE *copy;	  /* Holds what came from a pipe, which cannot be read twice. */
	bool is_optional; /* It is one of several, and is skipped if it is damaged or has gone. */
	bool is_growing;  /* The daemon is still writing it. */
};

/* One machine's part of one file. */
struct plan_part {
	const struct plan_input *input;
	uint32_t index_in_file;
	uint32_t machine;	/* Parts are in order of this, and then of their start. */
	uint64_t shift;		/* Is added to the part's times. */
	struct trace_info info; /* Its times are without the shift. */
	/* Only its start has been read, so `info.end` is just how far it is known to go. */
	bool is_open_ended;
	bool is_damaged;
};

struct plan {
	struct plan_part *parts;
	size_t count;
	size_t capacity;
	uint32_t machines;
	struct feedback feedback; /* Hears of parts that turn out to be damaged, or to have gone. */
};

static inline struct plan_part *plan_end(const struct plan *plan)
{
	return plan->parts + plan->count;
}

static inline bool plan_may_skip(const struct plan_input *input, int rc)
{
	return input->is_optional && rc != -ENOMEM && rc != -EACCES && rc != -EMFILE;
}

/* Reads the start of the input, or all of it. */
int plan_read_info(const struct plan_input *input, struct reader_options options, bool to_end,
		   struct trace_info *info, struct schedscope_error *err);

int plan_add_part(struct plan *plan, struct plan_part part, struct schedscope_error *err);

/* Reads the input through, and adds a part for each machine. It may get a copy, which the caller closes. */
int plan_add_input(struct plan *plan, struct plan_input *input, struct reader_options options,
		   struct schedscope_error *err);

/* Groups, sorts and shifts the parts, once all have been added. */
int plan_arrange(struct plan *plan, struct schedscope_error *err);

/* Describes the machine that these parts are of, with what they can tell together. */
struct machine_info plan_machine(const struct plan_part *parts, size_t count);

/* Finds the window on the shared timeline, and that timeline's start. */
int plan_window(const struct plan *plan, struct moment from, struct moment to, struct window *window,
		uint64_t *start, struct schedscope_error *err);

int plan_open_input(const struct plan_input *input, struct model *model, struct reader_options options,
		    struct reader **out, struct schedscope_error *err);

void plan_release(struct plan *plan);
