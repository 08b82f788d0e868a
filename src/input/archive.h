/* A layer that gives the files of a zip or tar archive, one after the other. */
#pragma once

#include "input/input.h"

struct archive_layer;

bool archive_recognises(const struct input *input);

/* The input owns the layer, and is empty until the first call of archive_next(). */
int archive_push(struct input *input, struct archive_layer **out, struct schedscope_error *err);

/* Has the input start at the next file. Its name lasts until the next call. Returns 1 if none is left. */
int archive_next(struct archive_layer *archive, struct input *input, const char **name,
		 struct schedscope_error *err);
