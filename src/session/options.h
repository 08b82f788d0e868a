#pragma once

#include <schedscope/capture.h>

/* Copies and checks a caller's options, which may be NULL or from another version of the header. */
int options_import(struct schedscope_capture_options *ours, const struct schedscope_capture_options *theirs,
		   struct schedscope_error *err);
