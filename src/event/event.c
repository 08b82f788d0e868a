#include "event/event.h"

#include <string.h>

#include "base/macros.h"
#include "event/app_event.h"

struct task_info *task_info_new(const void *text, uint32_t text_size)
{
	struct task_info *info = calloc(1, sizeof(*info) + text_size + 1);

	if (!info)
		return NULL;
	info->actor = TID_UNKNOWN;
	info->policy = POLICY_UNKNOWN;
	info->text_size = text_size;
	if (text_size)
		memcpy(info->text, text, text_size);
	return info;
}

struct counters *counters_new(uint32_t field, size_t size)
{
	struct counters *counters = malloc(sizeof(*counters) + size);

	if (counters)
		*counters = (struct counters){ field, (uint32_t)size };
	return counters;
}

void event_release(const struct event *event)
{
	if (event->kind == EVENT_APP)
		app_event_release(event->app);
	else if (event_owns_memory(event))
		free(event->memory);
}

struct comm comm_from(const void *text, uint64_t size)
{
	struct comm comm = { "" };

	if (size)
		memcpy(comm.text, text, strnlen(text, MIN(size, COMM_SIZE - 1)));
	return comm;
}
