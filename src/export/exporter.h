/* Runs any export. It comes in steps, so that the caller creates a file only for inputs that are good. */
#pragma once

#include "export/export.h"
#include "export/idle_stacks.h"
#include "export/overlap.h"
#include "export/timeline.h"

/* What a profile sums: an enum stack_kind, or else this. */
enum {
	SUBJECT_SECTIONS = STACK_KIND_COUNT,
	SUBJECT_COUNT
};

/* Only the format and the inputs must be set. */
struct export_request {
	const struct export_format *format;
	const char *const *paths; /* Files or directories. It ends with NULL. */
	size_t subject;
	bool has_subject;     /* Otherwise it is the first that was recorded. */
	bool names_lines;     /* Frames of different source lines are kept apart. */
	bool leaves_out_idle; /* It implies off-CPU stacks. */
	const int32_t *tids;  /* These four are as in a struct scope. */
	const int32_t *pids;
	const char *const *comms;
	const char *const *cgroups;
	struct moment from;
	struct moment to;
	struct moment at;
	struct feedback feedback;
};

struct exporter {
	const struct export_request *request;
	struct reader_options options;
	struct timeline timeline;
	struct export_job job;
	struct overlap_counts overlaps;
	struct idle_stacks idle;
	struct ledger left_out;
};

/* Reads the inputs, and checks that they suit the format. Release the exporter even if this fails. */
int exporter_prepare(struct exporter *exporter, const struct export_request *request,
		     struct schedscope_error *err);

int exporter_write(struct exporter *exporter, int fd, struct schedscope_error *err);

/* Tells the request's feedback what the inputs lack, and what the export has left out. */
void exporter_say_notes(const struct exporter *exporter);

void exporter_release(struct exporter *exporter);
