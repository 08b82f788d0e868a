/* A profile of an interval of a running session, labelled by host, process and cgroup. */
#pragma once

#include "profile/profiles.h"
#include "session/session.h"

/* A zeroed struct is idle. */
struct live_profile {
	struct profile_export *export;
	uint64_t from;
};

/* Begins at the watermark. Stays idle when out of memory. */
void live_profile_begin(struct live_profile *profile, const struct session *session, enum stack_kind kind);

/* Takes an EVENT_STACK. */
void live_profile_note(struct live_profile *profile, struct model *model, const struct event *event,
		       const struct task *task);

/* Ends at the watermark. Returns the result for the caller to free, or NULL if memory ran out. */
struct profile_export *live_profile_end(struct live_profile *profile, const struct session *session);
