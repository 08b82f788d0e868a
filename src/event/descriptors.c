#include <schedscope/ftrace.h>

#include <string.h>

#include "base/macros.h"
#include "ftrace-events.inc"

size_t schedscope_ftrace_event_count(void)
{
	return ARRAY_SIZE(descriptors);
}

const struct schedscope_ftrace_event *schedscope_ftrace_event_at(size_t index)
{
	return index < ARRAY_SIZE(descriptors) ? &descriptors[index] : NULL;
}

const struct schedscope_ftrace_event *schedscope_ftrace_event_by_id(uint32_t id)
{
	return id < ARRAY_SIZE(places) && places[id] ? &descriptors[places[id] - 1] : NULL;
}

const struct schedscope_ftrace_event *schedscope_ftrace_event_by_name(const char *name)
{
	const char *slash = strchr(name, '/');
	size_t group_length = slash ? (size_t)(slash - name) : 0;

	for (size_t i = 0; i < ARRAY_SIZE(descriptors); i++) {
		const char *group = descriptors[i].group;

		if (strcmp(descriptors[i].name, slash ? slash + 1 : name) == 0 &&
		    (!slash || (strncmp(group, name, group_length) == 0 && !group[group_length])))
			return &descriptors[i];
	}
	return NULL;
}
