/* What another collector's trace may be unable to tell, in words. */
#pragma once

#include "event/trace_format.h"

/* The sentence for a trace that has the feature is `before`, a name for the trace, and `after`. */
struct lack {
	enum trace_feature feature;
	const char *before;
	const char *after;
};

/* The list ends with a feature of 0. */
extern const struct lack lacks[];
