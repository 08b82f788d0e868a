/*
 * What the draining thread shares with the HTTP threads: a copy of its status, and their requests for
 * profiles. The draining thread never waits for the lock; it tries again after its next drain.
 */
#pragma once

#include "daemon/live_profile.h"
#include "daemon/status_forms.h"

enum {
	PROFILES_AT_ONCE = 4
};

struct profile_request {
	enum {
		REQUEST_NONE,
		REQUEST_PLACED,
		REQUEST_TAKEN,
		REQUEST_READY,
		REQUEST_WITHDRAWN
	} phase;
	enum stack_kind kind;
	uint64_t ns;
	struct profile_export *result; /* NULL if memory ran out. */
};

struct http_shared {
	_Atomic uint64_t last_progress; /* When the watermark last moved, on CLOCK_MONOTONIC. */
	uint32_t features;

	/* These belong to the draining thread. */
	uint64_t last_watermark;
	struct live_profile profiles[PROFILES_AT_ONCE];
	uint64_t due[PROFILES_AT_ONCE];

	pthread_mutex_t lock; /* Guards the rest. */
	pthread_cond_t changed;
	struct status status;
	struct cgroup_figures cgroups;
	struct profile_request requests[PROFILES_AT_ONCE];
	bool closing;
};

/* Returns NULL when out of memory. */
struct http_shared *http_shared_new(uint32_t features);

/* These three are for the draining thread. The first returns the watermark at which a profile next ends. */
uint64_t http_shared_update(struct http_shared *shared, const struct session *session,
			    const struct status *status, const struct cgroup_stats *cgroups);
void http_shared_note_stack(struct http_shared *shared, struct model *model, const struct event *event,
			    const struct task *task);
void http_shared_refuse_requests(struct http_shared *shared);

/* The rest are for the HTTP threads. This one returns false when out of memory. */
bool http_shared_write_metrics(struct http_shared *shared, FILE *out);

/*
 * Waits for a profile of the next `ns`, unless the client on that socket leaves. Returns 0, -EBUSY if too
 * many are being made, or another negative errno value.
 */
int http_shared_request_profile(struct http_shared *shared, enum stack_kind kind, uint64_t ns, int client_fd,
				struct profile_export **out);

/* Accepts NULL. */
void http_shared_free(struct http_shared *shared);
