/* What a cgroup's path stands for under systemd, Docker, Podman, containerd, CRI-O and Kubernetes. */
#pragma once

#include "model/cgroup_aliases.h"

enum {
	CONTAINER_ID_DIGITS = 12
};

/* What does not apply is empty. A pod or a container without a name has its id in place of one. */
struct cgroup_name {
	char unit[256]; /* Only what is in no pod or container has one. */
	char namespace[64];
	char pod[256];
	char container[64];
	char pod_id[ALIAS_ID_SIZE];
	char container_id[CONTAINER_ID_DIGITS + 1];
	size_t length; /* The names account for so much of the path. The rest is a cgroup inside them. */
};

/* `path` can be NULL. */
struct cgroup_name cgroup_name_of(const struct cgroup_aliases *aliases, const char *path);

struct cgroup_text {
	char text[600];
};

/* Returns "pod shop/web-1 container nginx", "container 1f3a5c7e9b0d", "unit cron.service" or "cgroup /jobs".
 */
struct cgroup_text cgroup_name_text(const struct cgroup_aliases *aliases, const char *path);

/* Returns whether a glob matches NAMESPACE/POD, or the pod, the container or the unit alone. */
bool cgroup_name_matches(const struct cgroup_name *name, const char *pattern);

/* For labels and JSON keys. */
struct cgroup_name_parts {
	struct {
		const char *key;
		const char *value;
	} items[4];
};

static inline struct cgroup_name_parts cgroup_name_parts(const struct cgroup_name *name)
{
	return (struct cgroup_name_parts){ { { "unit", name->unit },
					     { "namespace", name->namespace },
					     { "pod", name->pod },
					     { "container", name->container } } };
}
