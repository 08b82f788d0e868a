/*
 * Names pods and containers by the names of the kubelet's logs. It opens no log, and gives the model only the
 * names of the cgroups that it has met.
 */
#include <dirent.h>

#include "base/error.h"
#include "base/text.h"
#include "base/worker.h"
#include "capture/source.h"
#include "model/cgroup_name.h"

#define POD_LOGS "/var/log/pods"
#define CONTAINER_LOGS "/var/log/containers"
#define LISTING_PERIOD (2 * NS_PER_S)
/* The kubelet removes a pod's logs with the pod, while its metrics last a little longer. */
#define NAME_LIFETIME (900 * NS_PER_S)

struct listing {
	struct job job;
	struct cgroup_aliases found;
};

struct pod_source {
	struct worker worker; /* A disk can hang. */
	struct listing listing;
	bool is_listing;
	uint64_t next_listing;
	struct cgroup_aliases known;
	size_t bytes_matched; /* The size of the model's strings when they were last gone through. */
};

/* The directory is NAMESPACE_POD_UID. None of the three can hold an underscore. */
static void take_pod(struct cgroup_aliases *found, char *entry)
{
	char *first = strchr(entry, '_'), *last = strrchr(entry, '_');

	if (first == last)
		return;
	*first = '/';
	*last = '\0';
	cgroup_aliases_add(found, last + 1, entry);
}

/* The link is POD_NAMESPACE_CONTAINER-ID.log. The kubelet cuts the id short if the name gets too long. */
static void take_container(struct cgroup_aliases *found, char *entry)
{
	char *name = strrchr(entry, '_'), *id = name ? strrchr(name, '-') : NULL;

	if (!id || strspn(id + 1, "0123456789abcdef") < CONTAINER_ID_DIGITS)
		return;
	*id++ = '\0';
	id[CONTAINER_ID_DIGITS] = '\0';
	cgroup_aliases_add(found, id, name + 1);
}

static void list_directory(const char *path, struct cgroup_aliases *found,
			   void (*take)(struct cgroup_aliases *found, char *entry))
{
	DIR *directory = opendir(path);

	if (!directory)
		return;
	for (struct dirent *entry; (entry = readdir(directory));)
		take(found, entry->d_name);
	closedir(directory);
}

static void list_logs(struct job *job)
{
	struct listing *listing = (struct listing *)job;

	list_directory(POD_LOGS, &listing->found, take_pod);
	list_directory(CONTAINER_LOGS, &listing->found, take_container);
}

static void adopt(const struct pod_source *pods, struct model *model, const char *id)
{
	const char *name = cgroup_aliases_find(&pods->known, id);
	struct cgroup_alias *alias = name ? cgroup_aliases_add(&model->aliases, id, name) : NULL;

	if (alias)
		alias->seen_at = model->now;
}

static void name_cgroups(struct pod_source *pods, struct model *model)
{
	for (uint32_t id = 1; id <= model->strings.count; id++) {
		const char *path = string_pool_get(&model->strings, id);

		if (!path || *path != '/' || !strstr(path, "kubepods"))
			continue;

		struct cgroup_name name = cgroup_name_of(&model->aliases, path);

		adopt(pods, model, name.pod_id);
		adopt(pods, model, name.container_id);
	}
	pods->bytes_matched = model->strings.bytes;
}

static void take_listing(struct pod_source *pods, struct model *model)
{
	cgroup_aliases_release(&pods->known);
	pods->known = pods->listing.found;
	pods->listing.found = (struct cgroup_aliases){ 0 };
	pods->is_listing = false;
	name_cgroups(pods, model);
	cgroup_aliases_expire(&model->aliases, model->now - MIN(model->now, NAME_LIFETIME));
}

static bool pods_are_wanted(const struct schedscope_capture_options *options)
{
	return access(POD_LOGS, F_OK) == 0;
}

/* The first listing is made before any event is at risk. */
static int pods_open(void *state, struct capture *capture, const struct schedscope_capture_options *options,
		     struct schedscope_error *err)
{
	struct pod_source *pods = state;

	pods->listing.job.run = list_logs;
	list_logs(&pods->listing.job);
	return worker_start(&pods->worker, "schedscope-pod", err);
}

static int pods_begin(void *state, struct capture *capture, struct schedscope_error *err)
{
	take_listing(state, capture->model);
	return 0;
}

static int pods_after_drain(void *state, struct capture *capture, const struct drain *drain,
			    struct schedscope_error *err)
{
	struct pod_source *pods = state;

	if (pods->is_listing && worker_take_done(&pods->worker))
		take_listing(pods, capture->model);
	else if (drain->counts_misses && pods->bytes_matched != capture->model->strings.bytes)
		name_cgroups(pods, capture->model);
	if (!pods->is_listing && pods->next_listing && capture->watermark >= pods->next_listing) {
		pods->is_listing = true;
		worker_submit(&pods->worker, &pods->listing.job);
	}
	if (capture->watermark >= pods->next_listing)
		pods->next_listing = capture->watermark + LISTING_PERIOD;
	return 0;
}

/* A pod can have begun since the last listing, and a short recording has had only the first. */
static void pods_stop(void *state, struct capture *capture)
{
	struct pod_source *pods = state;

	if (!pods->is_listing)
		worker_submit(&pods->worker, &pods->listing.job);
	worker_stop(&pods->worker);
	take_listing(pods, capture->model);
	pods->next_listing = UINT64_MAX;
}

static void pods_close(void *state)
{
	struct pod_source *pods = state;

	worker_stop(&pods->worker);
	cgroup_aliases_release(&pods->listing.found);
	cgroup_aliases_release(&pods->known);
}

const struct source pod_source = {
	.state_size = sizeof(struct pod_source),
	.is_wanted = pods_are_wanted,
	.open = pods_open,
	.begin = pods_begin,
	.after_drain = pods_after_drain,
	.stop = pods_stop,
	.close = pods_close,
};
