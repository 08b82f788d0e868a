/* Protects a trace that grows under its final name, where other programs can cut, move or remove it. */
#pragma once

#include <stdint.h>

#include "base/output_file.h"

enum trace_file_fate {
	TRACE_FILE_IN_PLACE,
	TRACE_FILE_MOVED,
	TRACE_FILE_REWRITTEN /* It had no name left, and has been copied to a new file. */
};

/* Call it before the first write. */
void trace_file_guard(const struct output_file *output);

/*
 * Returns a trace_file_fate, and sets the output's path to where the trace is now. A new file gets `options`.
 * Fails with a negative errno value if the file does not hold the `size` bytes that were written.
 */
int trace_file_verify(struct output_file *output, uint64_t size, struct output_file_options options,
		      struct schedscope_error *err);
