/*
 * The kernel tracepoints that Perfetto has a typed message for. A tracepoint that is not here, or that has
 * fields which its message lacks, is written as a generic event. Part of libschedscope-capture.
 *
 * Descriptors are constant and belong to the library. Later versions may add events, and members at the
 * end of schedscope_ftrace_event.
 */
#ifndef SCHEDSCOPE_FTRACE_H
#define SCHEDSCOPE_FTRACE_H

#include <stddef.h>
#include <stdint.h>

#include <schedscope/common.h>

enum schedscope_ftrace_type {
	SCHEDSCOPE_FTRACE_NONE, /**< No field has this id. */
	SCHEDSCOPE_FTRACE_INT32,
	SCHEDSCOPE_FTRACE_INT64,
	SCHEDSCOPE_FTRACE_UINT32,
	SCHEDSCOPE_FTRACE_UINT64,
	SCHEDSCOPE_FTRACE_STRING,
	SCHEDSCOPE_FTRACE_BYTES,
	SCHEDSCOPE_FTRACE_UINT64_ARRAY, /**< Repeated, and not packed. */
};

struct schedscope_ftrace_field {
	const char *name; /**< NULL if no field has this id. */
	uint32_t type;	  /**< A schedscope_ftrace_type. */
};

struct schedscope_ftrace_event {
	const char *name;  /**< "sched_switch". */
	const char *group; /**< "sched". */
	uint32_t id;	   /**< The number of its field in Perfetto's FtraceEvent. */
	uint32_t max_field_id;
	const struct schedscope_ftrace_field *fields; /**< By field id, from 0 to max_field_id. */
};

SCHEDSCOPE_API size_t schedscope_ftrace_event_count(void);

/** Returns NULL unless index is below the count. The order can change between versions. */
SCHEDSCOPE_API const struct schedscope_ftrace_event *schedscope_ftrace_event_at(size_t index);

/** Returns NULL if no event has that id. */
SCHEDSCOPE_API const struct schedscope_ftrace_event *schedscope_ftrace_event_by_id(uint32_t id);

/** Takes "NAME" or "GROUP/NAME". Returns NULL if there is no such event. */
SCHEDSCOPE_API const struct schedscope_ftrace_event *schedscope_ftrace_event_by_name(const char *name);

#endif
