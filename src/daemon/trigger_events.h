/* The tracepoints that a capture needs for its triggers. */
#pragma once

#include "base/string_list.h"
#include "daemon/trigger.h"

/*
 * Lists the user's `entries`, which can be NULL, and then the triggers' tracepoints. A tracepoint that has a
 * filter is not listed again, since that would undo the filter.
 */
int trigger_events_list(struct string_list *events, const char *const *entries,
			const struct trigger *triggers, size_t count, struct schedscope_error *err);
