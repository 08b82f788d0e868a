#include "daemon/http_shared.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

#include "base/clock.h"

struct http_shared *http_shared_new(uint32_t features)
{
	struct http_shared *shared = calloc(1, sizeof(*shared));

	if (!shared)
		return NULL;
	shared->features = features;
	pthread_mutex_init(&shared->lock, NULL);
	pthread_cond_init(&shared->changed, NULL);
	return shared;
}

static void serve_request(struct http_shared *shared, size_t index, const struct session *session)
{
	struct profile_request *request = &shared->requests[index];
	struct live_profile *profile = &shared->profiles[index];

	if (request->phase == REQUEST_PLACED) {
		live_profile_begin(profile, session, request->kind);
		shared->due[index] = profile->from + request->ns;
		request->phase = REQUEST_TAKEN;
	} else if (request->phase == REQUEST_WITHDRAWN) {
		profile_export_free(MOVE(profile->export));
		request->phase = REQUEST_NONE;
	} else if (request->phase == REQUEST_TAKEN && session_watermark(session) >= shared->due[index]) {
		request->result = live_profile_end(profile, session);
		request->phase = REQUEST_READY;
		pthread_cond_broadcast(&shared->changed);
	}
}

uint64_t http_shared_update(struct http_shared *shared, const struct session *session,
			    const struct status *status, const struct cgroup_stats *cgroups)
{
	uint64_t due = UINT64_MAX;

	if (session_watermark(session) > shared->last_watermark)
		shared->last_progress = clock_ns(CLOCK_MONOTONIC);
	shared->last_watermark = session_watermark(session);
	if (pthread_mutex_trylock(&shared->lock) == 0) {
		shared->status = *status;
		cgroup_figures_copy(&shared->cgroups, &cgroups->figures, &session->model.aliases);
		for (size_t i = 0; i < PROFILES_AT_ONCE; i++)
			serve_request(shared, i, session);
		pthread_mutex_unlock(&shared->lock);
	}
	for (size_t i = 0; i < PROFILES_AT_ONCE; i++)
		if (shared->profiles[i].export && shared->due[i] > shared->last_watermark)
			due = MIN(due, shared->due[i]);
	return due;
}

void http_shared_note_stack(struct http_shared *shared, struct model *model, const struct event *event,
			    const struct task *task)
{
	for (size_t i = 0; i < PROFILES_AT_ONCE; i++)
		live_profile_note(&shared->profiles[i], model, event, task);
}

void http_shared_refuse_requests(struct http_shared *shared)
{
	pthread_mutex_lock(&shared->lock);
	shared->closing = true;
	pthread_cond_broadcast(&shared->changed);
	pthread_mutex_unlock(&shared->lock);
}

bool http_shared_write_metrics(struct http_shared *shared, FILE *out)
{
	pthread_mutex_lock(&shared->lock);

	struct status status = shared->status;
	struct cgroup_figures cgroups = { 0 };
	bool is_copied = shared->cgroups.count &&
			 cgroup_figures_copy(&cgroups, &shared->cgroups, &shared->cgroups.aliases);

	pthread_mutex_unlock(&shared->lock);
	if (is_copied)
		status_write_metrics(&status, &cgroups, out);
	cgroup_figures_release(&cgroups);
	return is_copied;
}

static bool has_left(int fd)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLRDHUP }, 1, 0) > 0;
}

static int await_request(struct http_shared *shared, struct profile_request *request, int client_fd,
			 struct profile_export **out)
{
	while (request->phase != REQUEST_READY) {
		struct timespec next_look = clock_timespec(clock_ns(CLOCK_MONOTONIC) + NS_PER_S);

		if (shared->closing || has_left(client_fd)) {
			request->phase = REQUEST_WITHDRAWN;
			return -ECANCELED;
		}
		pthread_cond_clockwait(&shared->changed, &shared->lock, CLOCK_MONOTONIC, &next_look);
	}
	request->phase = REQUEST_NONE;
	*out = MOVE(request->result);
	return *out ? 0 : -ENOMEM;
}

int http_shared_request_profile(struct http_shared *shared, enum stack_kind kind, uint64_t ns, int client_fd,
				struct profile_export **out)
{
	int rc = -EBUSY;

	pthread_mutex_lock(&shared->lock);
	for (struct profile_request *request = shared->requests;
	     request < shared->requests + PROFILES_AT_ONCE; request++) {
		if (request->phase == REQUEST_NONE) {
			*request = (struct profile_request){ REQUEST_PLACED, kind, ns, NULL };
			rc = await_request(shared, request, client_fd, out);
			break;
		}
	}
	pthread_mutex_unlock(&shared->lock);
	return rc;
}

void http_shared_free(struct http_shared *shared)
{
	if (!shared)
		return;
	for (size_t i = 0; i < PROFILES_AT_ONCE; i++)
		profile_export_free(shared->profiles[i].export);
	cgroup_figures_release(&shared->cgroups);
	free(shared);
}
