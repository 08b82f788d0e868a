/*
 * Finds the files that specs name, in our root and in those of other processes, and attaches probes to them.
 * A path can lead to another file in each container, and after each upgrade. One thread at a time may use
 * this.
 */
#pragma once

#include "capture/probe_programs.h"
#include "symbols/timed_call.h"

/* Set the first four, and zero the rest. */
struct probe_finder {
	struct probe_programs *programs;
	const struct probe_spec *specs;
	size_t spec_count;
	int inotify;			      /* It reports writes to the probed files. */
	_Atomic int watches[PROBE_LIMIT + 1]; /* Each probe has that of its file. */
	struct timed_calls calls;
	struct map seen; /* It has a key for each pair of a spec and a file. */
	struct spec_outcome {
		size_t files;		       /* How many have been probed. */
		struct schedscope_error error; /* This is the first failure. */
	} outcomes[PROBE_LIMIT];
};

/* `pid` is of our namespace, or 0 for our own root. Returns how many files it has newly probed. */
size_t probe_finder_visit(struct probe_finder *finder, int32_t pid, struct warnings *warnings);

void probe_finder_release(struct probe_finder *finder);
