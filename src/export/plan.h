/* Lays traces out on one timeline: grouped by machine, and each machine's clock shifted to line up. */
#pragma once

#include <stdio.h>

#include "event/time_window.h"
#include "input/reader.h"

struct plan_input {
	const char *path; /* "-" is standard input. */
	FILE *copy;	  /* Holds what came from a pipe, which cannot be read twice. */
};

/* One machine's part of one file. */
struct plan_part {
	const struct plan_input *input;
	uint32_t index_in_file;
	uint32_t machine;	/* Parts are in order of this, and then of their start. */
	uint64_t shift;		/* Is added to the part's times. */
	struct trace_info info; /* Its times are without the shift. */
};

struct plan {
	struct plan_part *parts;
	size_t count;
	size_t capacity;
	uint32_t machines;
	struct plan_input *inputs;
	size_t input_count;
};

/* Reads each input through. An input has its path set, and may have a copy. It must outlive the plan. */
int plan_make(struct plan *plan, struct plan_input *inputs, size_t count,
	      const struct reader_options *options, struct schedscope_error *err);

/* Finds the window on the shared timeline, and that timeline's start. */
int plan_window(const struct plan *plan, struct moment from, struct moment to, struct window *window,
		uint64_t *start, struct schedscope_error *err);

int plan_open_input(const struct plan_input *input, struct model *model, struct reader_options options,
		    struct reader **out, struct schedscope_error *err);

void plan_release(struct plan *plan);
