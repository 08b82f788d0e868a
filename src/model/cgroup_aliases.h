/* The names that Kubernetes has for the ids in cgroups' paths. */
#pragma once

#include "base/map.h"

enum {
	ALIAS_ID_SIZE = 40,
	ALIAS_NAME_SIZE = 320,
	ALIAS_LIMIT = 1 << 15
};

struct cgroup_alias {
	char id[ALIAS_ID_SIZE];	    /* A pod's uid, or the first 12 digits of a container's id. */
	char name[ALIAS_NAME_SIZE]; /* NAMESPACE/POD, or the container's name in its pod. */
	uint64_t serial;	    /* Counts from 1 in the order of addition. */
	uint64_t seen_at;
};

/* A zeroed struct is empty. */
struct cgroup_aliases {
	struct map by_id;
	uint64_t last_serial;
};

/* An id keeps its first name. Returns NULL when out of memory, or beyond the limit. */
struct cgroup_alias *cgroup_aliases_add(struct cgroup_aliases *aliases, const char *id, const char *name);

/* Returns NULL for an id without a name. */
const char *cgroup_aliases_find(const struct cgroup_aliases *aliases, const char *id);

void cgroup_aliases_copy(struct cgroup_aliases *to, const struct cgroup_aliases *from);

/* Drops those that were last seen before that time. */
void cgroup_aliases_expire(struct cgroup_aliases *aliases, uint64_t time);

void cgroup_aliases_release(struct cgroup_aliases *aliases);
