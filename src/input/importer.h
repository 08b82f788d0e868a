/* Takes another collector's events in time order, and tells the model the story that ours would have told. */
#pragma once

#include "input/translator.h"

enum {
	IMPORTER_DELAY = 1024 /* Events that wait here, so that a later one can still explain them. */
};

/* Start with only translator set. */
struct importer {
	const struct translator *translator;
	bool started;			      /* An event from after the trace's start has come. */
	struct event running[TRACE_MAX_CPUS]; /* Each CPU's last switch or gap before the start. */
	RING(struct event) delayed;
	uint64_t passed; /* How many of those have gone on to the model. */
	size_t delayed_bytes;
};

/* Takes over what the event owns. */
void importer_take(struct importer *importer, const struct event *event);

/* Passes on all that it holds. There are no more events up to `time`. */
void importer_flush(struct importer *importer, uint64_t time);

void importer_release(struct importer *importer);
