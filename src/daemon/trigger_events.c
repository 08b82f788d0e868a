#include "daemon/trigger_events.h"

#include <string.h>

#include "base/error.h"
#include "ftrace/choice.h"

/* Sets, for each of the kernel's events, whether an entry with a filter selects it. */
static int find_filtered(const struct tracefs *tracefs, const char *const *entries, bool *filtered,
			 struct schedscope_error *err)
{
	SCOPED(free) enum selection *selections = calloc(tracefs->count, sizeof(*selections));
	struct warnings unheard = { 0 }; /* The capture gives the same warnings. */
	const char *filter;
	int rc = 0;

	if (!selections)
		return error_no_memory(err);
	for (; rc == 0 && *entries; entries++) {
		rc = choice_select(tracefs, *entries, selections, &filter, &unheard, err);
		for (size_t i = 0; filter && i < tracefs->count; i++)
			filtered[i] |= selections[i] != NOT_SELECTED;
	}
	warnings_release(&unheard);
	return rc;
}

static int add_unfiltered(struct string_list *events, const struct tracefs *tracefs,
			  const char *const *entries, const struct trigger *trigger,
			  struct schedscope_error *err)
{
	SCOPED(free) bool *filtered = calloc(tracefs->count, sizeof(*filtered));
	bool has_match = false, is_whole = true;

	if (!filtered)
		return error_no_memory(err);

	int rc = find_filtered(tracefs, entries, filtered, err);

	if (rc < 0)
		return rc;
	for (size_t i = 0; i < tracefs->count; i++) {
		const struct tracefs_event *event = &tracefs->events[i];

		if (!trigger_matches_event(trigger, event->group, event->name))
			continue;
		has_match = true;
		/* With the +, it is no error if the kernel refuses the event, as for any match of a glob. */
		if (!filtered[i])
			is_whole &= string_list_add(events, "+%s", event->path);
	}
	/* A name that matches nothing is listed as it is, so that the capture suggests what was meant. */
	if (!has_match)
		is_whole &= string_list_add(events, "%s", trigger->subject);
	return is_whole ? 0 : error_no_memory(err);
}

int trigger_events_list(struct string_list *events, const char *const *entries,
			const struct trigger *triggers, size_t count, struct schedscope_error *err)
{
	struct tracefs tracefs = { .fd = -1 };
	bool has_filter = false;
	int rc = 0;

	for (const char *const *entry = entries; entry && *entry; entry++) {
		has_filter |= strstr(*entry, FILTER_KEYWORD) != NULL;
		if (!string_list_add(events, "%s", *entry))
			return error_no_memory(err);
	}
	for (const struct trigger *trigger = triggers; rc == 0 && trigger < triggers + count; trigger++) {
		if (trigger->kind != TRIGGER_EVENT)
			continue;
		if (!has_filter)
			rc = string_list_add(events, "%s", trigger->subject) ? 0 : error_no_memory(err);
		else if (tracefs.fd >= 0 || (rc = tracefs_open(&tracefs, err)) == 0)
			rc = add_unfiltered(events, &tracefs, entries, trigger, err);
	}
	tracefs_close(&tracefs);
	return rc;
}
