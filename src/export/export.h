/* Writes the window of a plan in some format. */
#pragma once

#include <stdio.h>

#include "event/stack.h"
#include "export/overlap.h"
#include "export/plan.h"

/* The state of an export, which its format's functions get. */
struct export_job {
	int fd;
	FILE *text; /* The same descriptor, with a buffer. */
	struct window window;
	uint64_t start;			 /* Of the timeline. */
	struct overlap_counts *overlaps; /* Is added to; can be NULL. */
	uint32_t machines;
	enum stack_kind stack_kind; /* For a profile. */
	bool of_sections;	    /* The profile is, in place of stacks. */
	bool out_of_memory;	    /* In end(). */
	struct ledger *left_out;    /* Gets the sum of all machines' ledgers; can be NULL. */

	uint32_t machine; /* The one being written, counting only those inside the window. */
	struct model *model;
	void *state; /* The format's own. */
};

/* For each machine: begin_machine(), the model's events, model_finish(), end_machine(). */
struct export_format {
	const char *name;
	const char *extensions; /* Each between dots. */
	bool is_binary;
	bool is_profile; /* It holds stacks and nothing else. */
	int (*begin)(struct export_job *job, struct schedscope_error *err);
	int (*begin_machine)(struct export_job *job, const struct machine_info *machine, uint64_t time,
			     struct schedscope_error *err);
	int (*end_machine)(struct export_job *job, uint64_t time,
			   struct schedscope_error *err); /* Optional. */
	void (*end)(struct export_job *job);		  /* Optional; called whenever begin() succeeded. */
};

extern const struct export_format export_perfetto, export_chrome, export_csv, export_pprof, export_folded,
	export_svg, export_gprof;

/* `job` has fd, window, start and stack_kind set. */
int export_run(const struct plan *plan, const struct export_format *format, struct export_job job,
	       const struct reader_options *progress, struct schedscope_error *err);

/* For formats that list spans: clips one to the window. Returns its state's name, or NULL to leave it out. */
const char *export_clip_span(const struct export_job *job, const struct state_span *span, uint64_t *start);
