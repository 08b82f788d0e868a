/* Takes the compression and the archive off an input, and tells by its content what is inside. */
#pragma once

#include "input/archive.h"
#include "input/import.h"

/* A zeroed struct stands for a file that has not been looked at. */
struct wrapping {
	struct archive_layer *archive; /* NULL unless the file is one. */
	char member[128];	       /* The name of its present file; empty if it has none. */
	uint64_t tries;		       /* How often unwrap_next() has been called. */
	bool is_plain;		       /* The bytes are the file's own, or those that zcat gives. */
};

/*
 * Moves the input to the start of the first recording or, in an archive, of the next file. Sets *format to
 * NULL for a Perfetto trace. Returns 1 if no file is left, and -ENOEXEC for one that is no recording.
 */
int unwrap_next(struct wrapping *wrapping, struct input *input, const struct import_format **format,
		struct schedscope_error *err);

/* Returns how many of an archive's remaining files look like recordings. It uses up the input. */
uint64_t unwrap_count_rest(struct wrapping *wrapping, struct input *input);
