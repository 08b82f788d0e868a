#include "model/cgroup_aliases.h"

#include <string.h>

#include "base/macros.h"
#include "base/siphash.h"

static uint64_t key_of(const char *id)
{
	return siphash((const uint64_t[2]){ 0 }, id, strnlen(id, ALIAS_ID_SIZE - 1));
}

struct cgroup_alias *cgroup_aliases_add(struct cgroup_aliases *aliases, const char *id, const char *name)
{
	struct cgroup_alias *alias = aliases->by_id.count < ALIAS_LIMIT
					     ? map_get_or_add(&aliases->by_id, key_of(id), sizeof(*alias))
					     : map_get(&aliases->by_id, key_of(id));

	if (alias && !alias->serial) {
		snprintf(alias->id, sizeof(alias->id), "%s", id);
		snprintf(alias->name, sizeof(alias->name), "%s", name);
		alias->serial = ++aliases->last_serial;
	}
	return alias;
}

const char *cgroup_aliases_find(const struct cgroup_aliases *aliases, const char *id)
{
	const struct cgroup_alias *alias =
		*id && aliases->by_id.count ? map_get(&aliases->by_id, key_of(id)) : NULL;

	return alias ? alias->name : NULL;
}

void cgroup_aliases_copy(struct cgroup_aliases *to, const struct cgroup_aliases *from)
{
	const struct cgroup_alias *alias;

	MAP_FOR_EACH(&from->by_id, alias)
		cgroup_aliases_add(to, alias->id, alias->name);
}

void cgroup_aliases_expire(struct cgroup_aliases *aliases, uint64_t time)
{
	struct cgroup_alias *alias;

	for (size_t cursor = 0; (alias = map_next(&aliases->by_id, &cursor));) {
		if (alias->seen_at >= time)
			continue;
		map_remove(&aliases->by_id, key_of(alias->id));
		free(alias);
		cursor--; /* The removal may have moved another entry here. */
	}
}

void cgroup_aliases_release(struct cgroup_aliases *aliases)
{
	map_release(&aliases->by_id, free);
}
