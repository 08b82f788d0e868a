#include "daemon/http_shared.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

#include "base/clock.h"

struct http_shared *http_shared_new(const struct cgroup_stats *cgroups, uint32_t features)
{
	struct http_shared *http_shared = calloc(1, sizeof(*http_shared));

	if (!http_shared ||
	    !(http_shared->cgroups = calloc(cgroups->limit + 1, sizeof(*http_shared->cgroups)))) {
		free(http_shared);
		return NULL;
	}
	http_shared->features = features;
	pthread_mutex_init(&http_shared->lock, NULL);
	pthread_cond_init(&http_shared->changed, NULL);
	return http_shared;
}

static void serve_request(struct http_shared *http_shared, size_t index,
			  const struct schedscope_capture *capture)
{
	struct profile_request *request = &http_shared->requests[index];
	struct live_profile *profile = &http_shared->profiles[index];

	if (request->phase == REQUEST_PLACED) {
		live_profile_begin(profile, capture, request->kind);
		http_shared->due[index] = profile->from + request->ns;
		request->phase = REQUEST_TAKEN;
	} else if (request->phase == REQUEST_WITHDRAWN) {
		profile_export_free(MOVE(profile->export));
		request->phase = REQUEST_NONE;
	} else if (request->phase == REQUEST_TAKEN && capture_watermark(capture) >= http_shared->due[index]) {
		request->result = live_profile_end(profile, capture);
		request->phase = REQUEST_READY;
		pthread_cond_broadcast(&http_shared->changed);
	}
}

uint64_t http_shared_update(struct http_shared *http_shared, const struct schedscope_capture *capture,
			    const struct status *status, const struct cgroup_stats *cgroups)
{
	uint64_t due = UINT64_MAX;

	if (capture_watermark(capture) > http_shared->last_watermark)
		http_shared->last_progress = clock_ns(CLOCK_MONOTONIC);
	http_shared->last_watermark = capture_watermark(capture);
	if (pthread_mutex_trylock(&http_shared->lock) == 0) {
		http_shared->status = *status;
		http_shared->cgroup_count = cgroups->count;
		memcpy(http_shared->cgroups, cgroups->series, cgroups->count * sizeof(*http_shared->cgroups));
		for (size_t i = 0; i < PROFILES_AT_ONCE; i++)
			serve_request(http_shared, i, capture);
		pthread_mutex_unlock(&http_shared->lock);
	}
	for (size_t i = 0; i < PROFILES_AT_ONCE; i++)
		if (http_shared->profiles[i].export && http_shared->due[i] > http_shared->last_watermark)
			due = MIN(due, http_shared->due[i]);
	return due;
}

void http_shared_note_stack(struct http_shared *http_shared, const struct model *model,
			    const struct event *event, const struct task *task)
{
	for (size_t i = 0; i < PROFILES_AT_ONCE; i++)
		live_profile_note(&http_shared->profiles[i], model, event, task);
}

void http_shared_refuse_requests(struct http_shared *http_shared)
{
	pthread_mutex_lock(&http_shared->lock);
	http_shared->closing = true;
	pthread_cond_broadcast(&http_shared->changed);
	pthread_mutex_unlock(&http_shared->lock);
}

bool http_shared_write_metrics(struct http_shared *http_shared, FILE *out)
{
	pthread_mutex_lock(&http_shared->lock);

	struct status status = http_shared->status;
	size_t count = http_shared->cgroup_count;
	SCOPED(free) struct cgroup_series *cgroups = malloc(count * sizeof(*cgroups));

	if (cgroups)
		memcpy(cgroups, http_shared->cgroups, count * sizeof(*cgroups));
	pthread_mutex_unlock(&http_shared->lock);
	if (cgroups)
		status_write_metrics(&status, cgroups, count, out);
	return cgroups;
}

static bool has_left(int fd)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLRDHUP }, 1, 0) > 0;
}

static int await_request(struct http_shared *http_shared, struct profile_request *request, int client_fd,
			 struct profile_export **out)
{
	while (request->phase != REQUEST_READY) {
		struct timespec next_look = clock_timespec(clock_ns(CLOCK_MONOTONIC) + NS_PER_S);

		if (http_shared->closing || has_left(client_fd)) {
			request->phase = REQUEST_WITHDRAWN;
			return -ECANCELED;
		}
		pthread_cond_clockwait(&http_shared->changed, &http_shared->lock, CLOCK_MONOTONIC,
				       &next_look);
	}
	request->phase = REQUEST_NONE;
	*out = MOVE(request->result);
	return *out ? 0 : -ENOMEM;
}

int http_shared_request_profile(struct http_shared *http_shared, enum stack_kind kind, uint64_t ns,
				int client_fd, struct profile_export **out)
{
	int rc = -EBUSY;

	pthread_mutex_lock(&http_shared->lock);
	for (struct profile_request *request = http_shared->requests;
	     request < http_shared->requests + PROFILES_AT_ONCE; request++) {
		if (request->phase == REQUEST_NONE) {
			*request = (struct profile_request){ REQUEST_PLACED, kind, ns, NULL };
			rc = await_request(http_shared, request, client_fd, out);
			break;
		}
	}
	pthread_mutex_unlock(&http_shared->lock);
	return rc;
}

void http_shared_free(struct http_shared *http_shared)
{
	if (!http_shared)
		return;
	for (size_t i = 0; i < PROFILES_AT_ONCE; i++)
		profile_export_free(http_shared->profiles[i].export);
	free(http_shared->cgroups);
	free(http_shared);
}
